//! `#[kernel]` and `#[address_space]` for builds without Rust-CUDA.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Error, Expr, FnArg, Item, ItemFn, ItemStatic, PatType, Signature, Stmt, Type};

use crate::names::{conditions, device_crate, ends_in, hygienic, mentions, parse_hygienic};
use crate::role::{peel_type, slice_element};

/// On a CPU a kernel is a function whose panics unwind into the executor.
pub fn kernel(mut function: ItemFn) -> TokenStream {
    let device = device_crate();
    function.sig.abi = Some(parse_hygienic!(extern "C-unwind"));
    // Last, so that a `#[cancellable]` below sees the function as it was written.
    function.attrs.extend([
        parse_hygienic!(#[allow(improper_ctypes_definitions, clippy::too_many_arguments)]),
        parse_hygienic!(#[cfg_attr(target_arch = "nvptx64", #device::__rt::ptx_kernel)]),
    ]);
    function.into_token_stream()
}

/// On rustc's own target it is a PTX entry.
pub fn ptx_kernel(mut function: ItemFn) -> TokenStream {
    function.sig.abi = Some(parse_hygienic!(extern "ptx-kernel"));
    if !function
        .attrs
        .iter()
        .any(|attr| mentions(attr.to_token_stream(), "export_name"))
    {
        function.attrs.push(parse_hygienic!(#[unsafe(no_mangle)]));
    }
    let mut shared = SharedStatics(Vec::new());
    let body = users_body(&mut function.block);
    shared.visit_block_mut(body);
    body.stmts.splice(..0, shared.0);
    function
        .block
        .stmts
        .splice(..0, split_slices(&mut function.sig));
    function.into_token_stream()
}

/// `#[cancellable]` moves the body, with the imports that its statics' types need, into a last block.
fn users_body(block: &mut Block) -> &mut Block {
    let is_wrapped = matches!(&block.stmts[..], [before @ .., Stmt::Expr(Expr::Block(_), None)]
        if !mentions(hygienic!(#(#before)*), "address_space"));
    if !is_wrapped {
        return block;
    }
    let Some(Stmt::Expr(Expr::Block(body), None)) = block.stmts.last_mut() else {
        unreachable!("it has just matched")
    };
    &mut body.block
}

/// Makes two parameters of each slice, as Rust-CUDA does: rustc would make one of 16 bytes, for which
/// a host's pointer and length are the wrong arguments. Returns the statements that join them again.
fn split_slices(sig: &mut Signature) -> Vec<Stmt> {
    let mut joins = Vec::new();
    for input in std::mem::take(&mut sig.inputs) {
        let FnArg::Typed(typed) = &input else {
            continue;
        };
        let Some(element) = slice_element(&typed.ty) else {
            sig.inputs.push(input);
            continue;
        };
        let [start, len] = ["start", "len"]
            .map(|part| format_ident!("__{part}{}", joins.len(), span = Span::mixed_site()));
        let join = match peel_type(&typed.ty) {
            Type::Reference(slice) if slice.mutability.is_some() => {
                hygienic!(::core::slice::from_raw_parts_mut(#start, #len))
            }
            _ => hygienic!(::core::slice::from_raw_parts(#start, #len)),
        };
        let PatType { attrs, pat, ty, .. } = typed;
        let conditions = conditions(attrs);
        sig.inputs.extend::<[FnArg; 2]>([
            parse_hygienic!(#conditions #start: *mut #element),
            parse_hygienic!(#conditions #len: usize),
        ]);
        joins.push(parse_hygienic! {
            #(#attrs)*
            let #pat: #ty = unsafe { #join };
        });
    }
    joins
}

pub fn address_space(space: &Ident, item: &ItemStatic) -> TokenStream {
    if space == "global" || space == "constant" {
        return item.into_token_stream();
    }
    if space != "shared" {
        let error =
            Error::new(space.span(), "use `shared`, `global` or `constant`").into_compile_error();
        return hygienic!(#error #item);
    }
    let (device, name, ty) = (device_crate(), &item.ident, &item.ty);
    let message = "rustc's own target has shared statics only inside a kernel: move this one there";
    let error = Error::new(name.span(), message).into_compile_error();
    hygienic! {
        #item
        #[cfg(target_arch = "nvptx64")]
        #error
        #[cfg(not(target_arch = "nvptx64"))]
        #device::sys::registry::inventory::submit! {
            #device::sys::registry::SharedStatic {
                address: || (&raw mut #name).cast(),
                size: ::core::mem::size_of::<#ty>(),
            }
        }
    }
}

/// rustc cannot place a static in shared memory. So each becomes a pointer, declared once at the
/// kernel's entry, and each use of it a dereference.
struct SharedStatics(Vec<Stmt>);

impl VisitMut for SharedStatics {
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_block_mut(&mut self, block: &mut Block) {
        visit_mut::visit_block_mut(self, block);
        let device = device_crate();
        let mut places = Vec::new();
        for stmt in &mut block.stmts {
            let Stmt::Item(Item::Static(item)) = stmt else {
                continue;
            };
            let Some(attr) = item.attrs.iter().find(|attr| {
                ends_in(attr.path(), "address_space") && mentions(attr.to_token_stream(), "shared")
            }) else {
                continue;
            };
            let pointer = format_ident!("__shared{}", self.0.len(), span = Span::mixed_site());
            let (path, ty, value) = (attr.path(), &item.ty, &item.expr);
            self.0
                .push(parse_hygienic!(let #pointer = #device::sys::shared::<#ty>();));
            places.push((item.ident.clone(), hygienic!((*#pointer))));
            // Keeps the imports in use that the static used.
            *stmt = parse_hygienic!(const _: () = {
                #[allow(unused_imports)]
                use #path as _;
                let _: #ty = #value;
            };);
        }
        if !places.is_empty() {
            let stmts = &block.stmts;
            let replaced = replace(hygienic!(#(#stmts)*), &places);
            block.stmts = vec![Stmt::Expr(Expr::Verbatim(replaced), None)];
        }
    }
}

fn replace(tokens: TokenStream, places: &[(Ident, TokenStream)]) -> TokenStream {
    let replaced = tokens.into_iter().map(|token| match &token {
        TokenTree::Group(group) => {
            let mut replaced = Group::new(group.delimiter(), replace(group.stream(), places));
            replaced.set_span(group.span());
            replaced.into_token_stream()
        }
        TokenTree::Ident(ident) => match places.iter().find(|(name, _)| name == ident) {
            Some((_, place)) => place.clone(),
            None => token.into(),
        },
        _ => token.into(),
    });
    replaced.collect()
}
