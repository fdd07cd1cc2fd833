//! Puts code around an expression.

use proc_macro2::{Span, TokenStream};
use syn::{AttrStyle, Attribute, Expr, Stmt};

use crate::names::{hygienic, near};

/// The attributes of the expressions that ours may stand on.
pub fn attributes(expr: &mut Expr) -> Option<&mut Vec<Attribute>> {
    Some(match expr {
        Expr::ForLoop(expr) => &mut expr.attrs,
        Expr::While(expr) => &mut expr.attrs,
        Expr::Loop(expr) => &mut expr.attrs,
        Expr::Block(expr) => &mut expr.attrs,
        Expr::Unsafe(expr) => &mut expr.attrs,
        Expr::Closure(expr) => &mut expr.attrs,
        Expr::Call(expr) => &mut expr.attrs,
        Expr::Macro(expr) => &mut expr.attrs,
        _ => return None,
    })
}

/// Where errors about a loop, or any other expression, should point.
fn keyword(expr: &Expr) -> Span {
    match expr {
        Expr::ForLoop(looped) => looped.for_token.span,
        Expr::While(looped) => looped.while_token.span,
        Expr::Loop(looped) => looped.loop_token.span,
        other => syn::spanned::Spanned::span(other),
    }
}

/// Replaces `expr` by a block of `contents`, which takes over its outer attributes.
fn wrap(expr: &mut Expr, contents: impl FnOnce(Expr) -> TokenStream) {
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
