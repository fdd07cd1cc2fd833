//! `#[cancellable]` from end to end: options, analysis, rewrite, and then the function's entry.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit_mut::VisitMut;
use syn::{Error, FnArg, ItemFn, Lifetime};

use crate::analysis::Scope;
use crate::names::{device_crate, hygienic, mentions, parse_hygienic};
use crate::options::Options;
use crate::rewrite::Rewriter;
use crate::role::{Role, slice_element};

/// Errors do not stop the rewrite, so that each misuse gives one error and no others follow.
pub fn expand(tokens: TokenStream, mut function: ItemFn) -> TokenStream {
    let device = device_crate();
    let rt = hygienic!(#device::__rt);
    let mut options = Options::default();
    let mut errors = Vec::from_iter(options.parse(tokens).err());
    let role = Role::of(&function, &options)
        .map_err(|error| errors.push(error))
        .ok();
    errors.extend(match role {
        Some(Role::Kernel) => options.check_for_kernel().err(),
        Some(Role::Helper(_)) => options.check_for_helper().err(),
        None => None,
    });
    let parameter = match &role {
        Some(Role::Helper(parameter)) => parameter.clone(),
        _ => None,
    };
    let is_kernel = matches!(role, Some(Role::Kernel));

    let scope = Scope::of(&function, parameter.clone());
    let mut rewriter = Rewriter::new(&rt, &options, &scope, is_kernel);
    if function.sig.constness.is_none() {
        rewriter.visit_block_mut(&mut function.block);
    }
    let binding = rewriter.bind(&hygienic!(__cancel_by_hand));
    let outcome = rewriter.outcome;
    errors.extend(outcome.errors);
    options.block |= outcome.needs_block;

    let result = options
        .result
        .as_ref()
        .map_or(hygienic!(()), ToTokens::to_token_stream);
    let mode = options.mode(&rt);
    let (handle, registration) = match (role, &options.handle) {
        (Some(Role::Kernel), _) => {
            let registration = register(&function, &rt, &mode, outcome.polls, &result);
            export(&mut function, &rt);
            (
                hygienic!(#rt::enter::<#result, #mode>(__launch)),
                registration,
            )
        }
        (Some(Role::Helper(_)), handle) => {
            // Inlined, the handle lies in constant memory and takes no registers.
            if !function
                .attrs
                .iter()
                .any(|attr| attr.path().is_ident("inline"))
            {
                function.attrs.push(parse_hygienic!(#[inline]));
            }
            let handle = handle
                .as_ref()
                .map_or(hygienic!(#parameter), |handle| hygienic!(#handle));
            (handle, hygienic!())
        }
        (None, _) => (hygienic!(#device::Cancel::<#result>::NEVER), hygienic!()),
    };
    let entry = parse_hygienic!(let __cancel_by_hand: #device::Cancel<_> = #handle;);
    function
        .block
        .stmts
        .splice(..0, [entry].into_iter().chain(binding));
    let errors = errors.into_iter().map(Error::into_compile_error);
    hygienic!(#(#errors)* #function #registration)
}

/// Adds the hidden parameter, and a symbol under which an unchecked launch fails to find it.
fn export(function: &mut ItemFn, rt: &TokenStream) {
    let symbol = format!(
        "{}__cancellable",
        syn::ext::IdentExt::unraw(&function.sig.ident)
    );
    function
        .sig
        .inputs
        .push(parse_hygienic!(__launch: #rt::Launch));
    function.attrs.retain(|attr| {
        attr.path().is_ident("doc") || !mentions(attr.to_token_stream(), "no_mangle")
    });
    function.attrs.extend([
        parse_hygienic!(#[cfg_attr(target_arch = "nvptx64", unsafe(export_name = #symbol))]),
        // A `#[kernel]` that runs later adds `no_mangle`, which the name above overrides.
        parse_hygienic!(#[allow(unused_attributes, clippy::too_many_arguments)]),
    ]);
}

/// Lists the kernel for the CPU executor.
fn register(
    function: &ItemFn,
    rt: &TokenStream,
    mode: &TokenStream,
    polls: bool,
    result: &TokenStream,
) -> TokenStream {
    struct EraseLifetimes;
    impl VisitMut for EraseLifetimes {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            *lifetime = Lifetime::new("'_", lifetime.span());
        }
    }
    let params = function.sig.inputs.iter().filter_map(|input| {
        let FnArg::Typed(input) = input else {
            return None;
        };
        let mut ty = input.ty.clone();
        EraseLifetimes.visit_type_mut(&mut ty);
        Some(match slice_element(&ty) {
            Some(_) => hygienic!(slice: usize, usize;),
            None => hygienic!(value: #ty;),
        })
    });
    let name = &function.sig.ident;
    hygienic!(#rt::register_kernel!(#name, #mode, #polls, #result, [#(#params)*]);)
}
