//! `#[cancellable]` from end to end: options, the body's rewrite, and then the function's entry.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit_mut::VisitMut;
use syn::{Error, Expr, ExprBlock, FnArg, ItemFn, Lifetime, Stmt};

use crate::names::{conditions, device_crate, has, hygienic, parse_hygienic};
use crate::options::Options;
use crate::rewrite::{Rewriter, handle_macro};
use crate::role::{Role, neither, slice_element};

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
        Some(Role::Kernel { .. }) => options.check_for_kernel().err(),
        Some(Role::Helper(_)) => options.check_for_helper().err(),
        None => None,
    });

    let mut rewriter = Rewriter::new(&rt, &options);
    if function.sig.constness.is_none() {
        rewriter.visit_block_mut(&mut function.block);
    }
    let findings = rewriter.findings;
    errors.extend(findings.errors);

    let result = options
        .result
        .as_ref()
        .map_or(hygienic!(()), ToTokens::to_token_stream);
    let mut items = TokenStream::new();
    let handle_type = hygienic!(#device::Cancel<_>);
    let entry = match role {
        Some(Role::Kernel { marked }) => {
            let bits = options.bits(findings.has_no_poll, &rt);
            items = register(&function, &rt, &bits, findings.may_poll, &result);
            if !marked {
                let error = neither(&function.sig).into_compile_error();
                items.extend(hygienic!(#[cfg(target_arch = "nvptx64")] #error));
            }
            export(&mut function);
            hygienic!(let __cancel: #handle_type = #rt::enter::<#result, #bits>();)
        }
        Some(Role::Helper(parameter)) => {
            let handle =
                (options.handle.as_ref()).map_or(hygienic!(#parameter), Expr::to_token_stream);
            hygienic! {
                let __cancel: #handle_type = #handle;
                let __no_poll = __cancel.enter_helper();
            }
        }
        None => TokenStream::new(),
    };
    let entry = if errors.is_empty() {
        entry
    } else {
        // rustc says nothing more of what uses a value whose expression is an error.
        let errors = errors.into_iter().map(Error::into_compile_error);
        hygienic!(let __cancel = { #(#errors)* };)
    };
    let handle_macro = handle_macro(&hygienic!(__cancel), &hygienic!(0));
    // In a block of its own, the body's items and imports do not hide the names in the options.
    let mut body: ExprBlock = parse_hygienic!(
        #[allow(unused_braces)]
        {}
    );
    // The braces decide by which edition's rules the last expression's temporaries are dropped.
    body.block.brace_token = function.block.brace_token;
    body.block.stmts = std::mem::replace(
        &mut function.block.stmts,
        parse_hygienic!(#entry #handle_macro),
    );
    function
        .block
        .stmts
        .push(Stmt::Expr(Expr::Block(body), None));
    hygienic!(#function #items)
}

/// Gives the kernel a symbol under which a launch without a job fails to find it.
fn export(function: &mut ItemFn) {
    // `cancel_device::control::SYMBOL_SUFFIX`, which this crate cannot import.
    let symbol = format!(
        "{}__cancellable",
        syn::ext::IdentExt::unraw(&function.sig.ident)
    );
    function.attrs.retain(|attr| !has(attr, "no_mangle"));
    function.attrs.extend([
        parse_hygienic!(#[cfg_attr(target_arch = "nvptx64", unsafe(export_name = #symbol))]),
        // A `#[kernel]` that runs later adds `no_mangle`, which the name above overrides.
        parse_hygienic!(#[allow(unused_attributes)]),
    ]);
}

/// Lists the kernel for the CPU executor.
fn register(
    function: &ItemFn,
    rt: &TokenStream,
    bits: &TokenStream,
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
        let conditions = conditions(&input.attrs);
        Some(match slice_element(&ty) {
            Some(_) => hygienic!(#conditions slice: usize, usize;),
            None => hygienic!(#conditions value: #ty, ();),
        })
    });
    let name = &function.sig.ident;
    hygienic!(#rt::register_kernel!(#name, #bits, #polls, #result, [#(#params)*]);)
}

#[cfg(test)]
mod tests {
    use proc_macro2::TokenTree;

    use super::*;

    fn count(tokens: TokenStream) -> usize {
        let sizes = tokens.into_iter().map(|token| match token {
            TokenTree::Group(group) => 1 + count(group.stream()),
            _ => 1,
        });
        sizes.sum()
    }

    fn kernel(body: &str) -> TokenStream {
        let source = format!("#[kernel] fn kernel(n: u32) {{ {body} }}");
        expand(TokenStream::new(), syn::parse_str(&source).unwrap())
    }

    /// The tokens in the expansion of `level`, nested `depth` times in the place of its `BODY`.
    fn size(level: &str, depth: usize) -> usize {
        let nest = (0..depth).fold("work(n);".to_owned(), |body, _| {
            level.replace("BODY", &body)
        });
        count(kernel(&nest))
    }

    #[test]
    fn the_expansion_grows_linearly_with_the_depth_of_a_nest() {
        for level in [
            "for i in 0..n { BODY }",
            "for i in 0..N { BODY }",
            "for i in 0..2 { thread::sync_threads(); BODY }",
            "for i in { BODY 0..n } {}",
            "let mut i = 0; while i < n { i += 1; { BODY } }",
            "while { BODY n > 0 } {}",
            "loop { BODY }",
            "#[no_poll] loop { BODY }",
            "for i in 0..n { (|| { BODY })() }",
        ] {
            let [a, b, c] = [10, 13, 16].map(|depth| size(level, depth));
            assert_eq!(c - b, b - a, "{level}");
        }
    }
}
