//! The code around a loop that is split into strips.
//!
//! The body is emitted once, inside an inner `while` that carries the user's label. So `continue`
//! needs no rewriting, and neither does `break`, even inside a macro: whatever leaves the inner
//! loop falls through to a `break` of the outer one. Only the end of a strip goes round again.

use proc_macro2::TokenStream;
use syn::{AttrStyle, Expr, ExprForLoop, ExprWhile};

use super::attributes;
use crate::analysis::Counter;
use crate::names::hygienic;

/// Replaces `expr` by a block of `contents`, which takes over its outer attributes.
pub fn wrap(expr: &mut Expr, contents: impl FnOnce(Expr) -> TokenStream) {
    let mut inner = std::mem::replace(expr, Expr::PLACEHOLDER);
    let is_outer = |attr: &mut syn::Attribute| matches!(attr.style, AttrStyle::Outer);
    let attrs = attributes(&mut inner).map(|attrs| attrs.extract_if(.., is_outer).collect());
    // The contents are not parsed again, or a nest would be parsed once for each level.
    let contents = syn::Stmt::Expr(Expr::Verbatim(contents(inner)), None);
    let brace_token = syn::token::Brace(proc_macro2::Span::mixed_site());
    let block = syn::Block {
        brace_token,
        stmts: vec![contents],
    };
    *expr = Expr::Block(syn::ExprBlock {
        attrs: attrs.unwrap_or_default(),
        label: None,
        block,
    });
}

/// A `for` loop in strips of items.
pub fn strips(looped: ExprForLoop, setup: &TokenStream, rt: &TokenStream) -> TokenStream {
    let ExprForLoop {
        attrs,
        label,
        pat,
        expr,
        body,
        ..
    } = looped;
    let span = syn::spanned::Spanned::span(&expr);
    let iter = quote::quote_spanned!(span=> ::core::iter::IntoIterator::into_iter);
    let attrs = attrs.iter().map(|attr| &attr.meta);
    // The `match` keeps the temporaries of `expr` alive until the loop ends, as `for` does.
    hygienic! {
        #(#[#attrs])*
        match #iter(#expr) {
            __iter => {
                let mut __items = {
                    #[allow(unused_imports)]
                    use #rt::{AnyIter as _, HonestIter as _, SplitIter as _};
                    (&&&#rt::Iter(&__iter)).kind().strips(__iter)
                };
                #setup
                '__strips: loop {
                    #rt::Strips::begin(&mut __items, &__pace);
                    #label while let ::core::option::Option::Some(#pat) = match #rt::Strips::step(&mut __items) {
                        #rt::Step::Next(__item) => __item,
                        #rt::Step::Rest => {
                            __pace.rest();
                            continue '__strips;
                        }
                    } #body
                    break;
                }
            }
        };
    }
}

/// A `while` loop in strips that end at a value of its counter.
pub fn bounded(
    looped: ExprWhile,
    counter: &Counter,
    setup: &TokenStream,
    rt: &TokenStream,
) -> TokenStream {
    let ExprWhile {
        attrs, label, body, ..
    } = looped;
    let Counter {
        counter,
        end,
        step,
        before,
        comparison,
        after,
    } = counter;
    let attrs = attrs.iter().map(|attr| &attr.meta);
    hygienic! {
        #setup
        #(#[#attrs])*
        '__strips: loop {
            let mut __strip = {
                #[allow(unused_imports)]
                use #rt::{AnyCounter as _, IntCounter as _};
                (&#rt::Counter(&#counter, &(#end), &(#step))).strip(&__pace)
            };
            #label while if __strip.admits(&#counter) {
                #((#before) &&)* (__strip.compared() || (#comparison)) #(&& (#after))*
            } else if __strip.leaves_more(&#counter) {
                __pace.rest();
                continue '__strips;
            } else {
                #((#before) &&)* false
            } #body
            break;
        }
    }
}
