//! The code around a loop that is split into strips.
//!
//! The body stands inside an inner `while` that carries the user's label. So `continue`
//! needs no rewriting, and neither does `break`, even inside a macro: whatever leaves the inner
//! loop falls through to a `break` of the outer one. Only the end of a strip goes round again.

use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::spanned::Spanned;
use syn::{AttrStyle, Expr, ExprForLoop, ExprWhile, Ident, Lifetime, Pat, Stmt};

use super::attributes;
use super::loops::keyword;
use crate::analysis::Counter;
use crate::names::{hygienic, near};

/// Replaces `expr` by a block of `contents`, which takes over its outer attributes.
pub fn wrap(expr: &mut Expr, contents: impl FnOnce(Expr) -> TokenStream) {
    let mut inner = std::mem::replace(expr, Expr::PLACEHOLDER);
    let is_outer = |attr: &mut syn::Attribute| matches!(attr.style, AttrStyle::Outer);
    let attrs = attributes(&mut inner).map(|attrs| attrs.extract_if(.., is_outer).collect());
    let brace_token = syn::token::Brace(near(keyword(&inner)));
    // The contents are not parsed again, or a nest would be parsed once for each level.
    let contents = Stmt::Expr(Expr::Verbatim(contents(inner)), None);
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

/// Runs `stmts` first, in the scope of `expr`.
pub fn prepend(expr: &mut Expr, stmts: Vec<Stmt>) {
    match expr {
        Expr::Block(syn::ExprBlock { block, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
            block.stmts.splice(..0, stmts);
        }
        _ => wrap(expr, |inner| hygienic!(#(#stmts)* #inner)),
    }
}

/// A second copy of a loop's body, for runs of at most `len` iterations. Those need no poll.
pub struct PlainCopy {
    pub body: syn::Block,
    pub len: TokenStream,
}

/// A `for` loop in strips of items. `strips` labels the outer loop.
pub fn strips(
    looped: ExprForLoop,
    copy: Option<PlainCopy>,
    strips: &Lifetime,
    setup: &TokenStream,
    rt: &TokenStream,
) -> TokenStream {
    let ExprForLoop {
        attrs,
        label,
        for_token,
        pat,
        expr,
        body,
        ..
    } = looped;
    // rustc reports only one of the errors that share a span, so all uses of the iterator,
    // `identity` among them, have one.
    let at = near(expr.span());
    let rt: TokenStream = rt
        .clone()
        .into_iter()
        .map(|mut token| {
            token.set_span(at);
            token
        })
        .collect();
    let [outer, inner] = ["loop", "while"].map(|word| Ident::new(word, near(for_token.span)));
    let attrs = attrs.iter().map(|attr| &attr.meta);
    // `while let` would take a refutable pattern, and end early. This lets rustc refuse it.
    let check = (!is_irrefutable(&pat))
        .then(|| hygienic!(#[allow(unused)] if false { for #pat in __iter {} loop {} }));
    let copy = copy.map(|PlainCopy { body, len }| {
        // A `while` too, so that rustc sees one error where both copies have it.
        quote_spanned! {at=>
            if __kind.fits(&__iter, #len) {
                let mut __iter = __iter;
                #label #inner let ::core::option::Option::Some(#pat) = ::core::iter::Iterator::next(&mut __iter) #body
            } else
        }
    });
    // The `match` keeps the temporaries of `expr` alive until the loop ends, as `for` does.
    quote_spanned! {at=>
        #(#[#attrs])*
        match ::core::iter::IntoIterator::into_iter(::core::convert::identity(#expr)) {
            __iter => {
                #check
                let __kind = {
                    #[allow(unused_imports)]
                    use #rt::{AnyIter as _, HonestIter as _, SplitIter as _};
                    (&&&#rt::Iter(&__iter)).kind()
                };
                #copy {
                    let __is_empty = __kind.fits(&__iter, 0);
                    let mut __items = __kind.strips(__iter);
                    #setup
                    #strips: #outer {
                        #rt::Strips::begin(&mut __items, &__pace);
                        #label #inner let ::core::option::Option::Some(#pat) = match #rt::Strips::next(&mut __items) {
                            ::core::option::Option::Some(__item) => ::core::option::Option::Some(__item),
                            _ if #rt::Strips::is_last(&__items) => ::core::option::Option::None,
                            _ => {
                                __pace.rest();
                                continue #strips;
                            }
                        } #body
                        break;
                    }
                }
            }
        };
    }
}

/// Whether the pattern plainly matches anything.
fn is_irrefutable(pat: &Pat) -> bool {
    match pat {
        Pat::Wild(_) => true,
        Pat::Ident(pat) => {
            pat.subpat.is_none() && !pat.ident.to_string().starts_with(char::is_uppercase)
        }
        Pat::Reference(pat) => is_irrefutable(&pat.pat),
        Pat::Tuple(pat) => pat.elems.iter().all(is_irrefutable),
        _ => false,
    }
}

/// A `while` loop in strips that end at a value of its counter.
pub fn bounded(
    looped: ExprWhile,
    copy: Option<PlainCopy>,
    counter: &Counter,
    strips: &Lifetime,
    setup: &TokenStream,
    rt: &TokenStream,
) -> TokenStream {
    let ExprWhile {
        attrs,
        label,
        while_token,
        cond,
        body,
        ..
    } = looped;
    let Counter {
        counter,
        end,
        end_may_move,
        step,
        before,
        comparison,
        after,
    } = counter;
    let attrs = attrs.iter().map(|attr| &attr.meta);
    let mut compared = hygienic!(__strip.compared());
    let mut leaves_more = hygienic!(__strip.leaves_more(&#counter));
    if *end_may_move {
        // Notices an end that has moved down, or up. For a constant, both fold away.
        compared.extend(hygienic!(&& {
            #[allow(static_mut_refs)]
            let __has_sunk = __strip.leaves_more(&(#end));
            !__has_sunk
        }));
        leaves_more.extend(hygienic!(|| (#comparison)));
    }
    let at = near(while_token.span);
    let on_counter = |call| {
        quote_spanned!(at=> {
            #[allow(unused_imports)]
            use #rt::{AnyCounter as _, IntCounter as _};
            #[allow(static_mut_refs)]
            let __answer = (&#rt::Counter(&#counter, &(#end), &(#step))).#call;
            __answer
        })
    };
    let strip = on_counter(quote_spanned!(at=> strip(&__pace)));
    let copy = copy.map(|PlainCopy { body, len }| {
        let fits = on_counter(quote_spanned!(at=> fits(#len)));
        quote_spanned!(at=> if #fits { #label #while_token #cond #body } else)
    });
    quote_spanned! {at=>
        #(#[#attrs])*
        let () = #copy {
            #setup
            #strips: loop {
                let mut __strip = #strip;
                #label while if __strip.admits(&#counter) {
                    #((#before) &&)* (#compared || (#comparison)) #(&& (#after))*
                } else if #leaves_more {
                    __pace.rest();
                    continue #strips;
                } else {
                    #((#before) &&)* false
                } #body
                break;
            }
        };
    }
}
