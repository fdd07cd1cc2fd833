//! Dissolves the invisible groups in which `macro_rules!` passes its arguments.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ItemFn};

/// syn takes any invisible group for an expression, and wants a `;` after it. This spells out the
/// statements that it would refuse, if there are any.
pub fn statements(tokens: &TokenStream) -> Option<TokenStream> {
    let mut trees = Vec::from_iter(tokens.clone());
    let mut changed = false;
    // Backwards, so that a replacement moves nothing that is still to come.
    for at in (0..trees.len()).rev() {
        let TokenTree::Group(group) = &trees[at] else {
            continue;
        };
        // A macro's arguments are not parsed, and stay as rustc made them.
        if matches!(&trees[..at], [.., TokenTree::Ident(_), bang] if is_punct(Some(bang), '!')) {
            continue;
        }
        let inner = statements(&group.stream());
        let contents = inner.clone().unwrap_or_else(|| group.stream());
        let is_invisible = group.delimiter() == Delimiter::None;
        let starts_with_let = contents
            .clone()
            .into_iter()
            .next()
            .is_some_and(|first| matches!(first, TokenTree::Ident(word) if word == "let"));
        let replacement = if is_invisible && starts_with_let {
            let end = (!is_punct(trees.get(at + 1), ';')).then(|| quote!(;));
            quote!(#contents #end)
        } else if is_invisible && is_block_like(&contents) {
            contents
        } else if inner.is_some() {
            let mut rebuilt = Group::new(group.delimiter(), contents);
            rebuilt.set_span(group.span());
            quote!(#rebuilt)
        } else {
            continue;
        };
        trees.splice(at..=at, replacement);
        changed = true;
    }
    changed.then(|| trees.into_iter().collect())
}

/// Whether `macro_rules!` has passed anything into the tokens.
pub fn has_groups(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => {
            group.delimiter() == Delimiter::None || has_groups(group.stream())
        }
        _ => false,
    })
}

fn is_punct(token: Option<&TokenTree>, char: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == char)
}

/// Whether it is an expression that ends a statement without a `;`.
fn is_block_like(tokens: &TokenStream) -> bool {
    matches!(
        syn::parse2(tokens.clone()),
        Ok(Expr::Block(_)
            | Expr::Const(_)
            | Expr::ForLoop(_)
            | Expr::If(_)
            | Expr::Loop(_)
            | Expr::Match(_)
            | Expr::Unsafe(_)
            | Expr::While(_))
    )
}

/// rustc ignores an invisible group once a procedural macro has rebuilt it, so `$sum * 2` would
/// multiply only the last term. Without the group, syn prints parentheses where they are needed.
pub fn expressions(function: &mut ItemFn) {
    Ungroup.visit_item_fn_mut(function);
}

struct Ungroup;

impl VisitMut for Ungroup {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let Expr::Group(group) = expr else { return };
        if group.attrs.is_empty() {
            *expr = std::mem::replace(&mut *group.expr, Expr::PLACEHOLDER);
        }
    }
}
