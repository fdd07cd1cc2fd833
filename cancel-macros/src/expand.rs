//! `#[cancellable]` from end to end: options, analysis, rewrite, and then the function's entry.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit_mut::VisitMut;
use syn::{Error, FnArg, ItemFn, Lifetime};

use crate::analysis::Scope;
use crate::names::{device_crate, has, hygienic, parse_hygienic};
use crate::options::Options;
use crate::rewrite::Rewriter;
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
    let parameter = match &role {
        Some(Role::Helper(parameter)) => parameter.clone(),
        _ => None,
    };
    let is_kernel = matches!(role, Some(Role::Kernel { .. }));

    let scope = Scope::of(&function, parameter.clone());
    let mut rewriter = Rewriter::new(&rt, &options, &scope, is_kernel);
    if function.sig.constness.is_none() {
        rewriter.visit_block_mut(&mut function.block);
    }
    let binding = rewriter.bind(&hygienic!(__cancel_by_hand));
    let findings = rewriter.findings;
    errors.extend(findings.errors);
    options.block |= findings.needs_block;

    let result = options
        .result
        .as_ref()
        .map_or(hygienic!(()), ToTokens::to_token_stream);
    let mode = options.mode(&rt);
    let mut items = TokenStream::new();
    let handle = match (role, &options.handle) {
        (Some(Role::Kernel { marked }), _) => {
            let (polls, unless) = (findings.polls, findings.polls_unless);
            let polls = hygienic!(#polls #(|| !#unless)*);
            items = register(&function, &rt, &mode, &polls, &result);
            if !marked {
                let error = neither(&function.sig).into_compile_error();
                items.extend(hygienic!(#[cfg(target_arch = "nvptx64")] #error));
            }
            export(&mut function, &rt);
            hygienic!(#rt::enter::<#result, #mode>(__launch))
        }
        (_, handle) => {
            inline(&mut function);
            handle
                .as_ref()
                .map_or(hygienic!(#parameter), ToTokens::to_token_stream)
        }
    };
    let entry = if errors.is_empty() {
        parse_hygienic!(let __cancel_by_hand: #device::Cancel<_> = #handle;)
    } else {
        // rustc says nothing more of what uses a value whose expression is an error.
        let errors = errors.into_iter().map(Error::into_compile_error);
        parse_hygienic!(let __cancel_by_hand = { #(#errors)* };)
    };
    function
        .block
        .stmts
        .splice(..0, [entry].into_iter().chain(binding));
    hygienic!(#function #items)
}

/// Inlined, a helper's handle lies in constant memory and takes no registers.
fn inline(function: &mut ItemFn) {
    let decides = |attr| {
        ["inline", "no_mangle", "export_name"]
            .iter()
            .any(|name| has(attr, name))
    };
    if !function.attrs.iter().any(decides) {
        function.attrs.push(parse_hygienic!(#[inline]));
    }
}

/// Adds the hidden parameter, and a symbol under which an unchecked launch fails to find it.
fn export(function: &mut ItemFn, rt: &TokenStream) {
    // `cancel_device::control::SYMBOL_SUFFIX`, which this crate cannot import.
    let symbol = format!(
        "{}__cancellable",
        syn::ext::IdentExt::unraw(&function.sig.ident)
    );
    function
        .sig
        .inputs
        .push(parse_hygienic!(__launch: #rt::Launch));
    function.attrs.retain(|attr| !has(attr, "no_mangle"));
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
    polls: &TokenStream,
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
    fn a_barrier_under_no_poll_asks_its_own_block_about_cuts() {
        for (region, asks_block) in [
            ("#[no_poll] { thread::sync_threads(); }", true),
            (
                "let f = #[no_poll] || { work(n); thread::sync_threads() };",
                true,
            ),
            ("#[no_poll] { work(n); } thread::sync_threads();", false),
        ] {
            assert_eq!(
                crate::names::mentions(kernel(region), "BLOCK"),
                asks_block,
                "{region}"
            );
        }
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
