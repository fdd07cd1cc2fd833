//! Dissolves the invisible groups in which `macro_rules!` passes expressions.
//!
//! rustc ignores such a group once a procedural macro has rebuilt it, so `$sum * 2` would multiply
//! only the last term. Without the group, syn prints parentheses wherever they are needed.

use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ItemFn};

use crate::rewrite::attributes;

pub fn ungroup(function: &mut ItemFn) {
    Ungroup.visit_item_fn_mut(function);
}

struct Ungroup;

impl VisitMut for Ungroup {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let Expr::Group(group) = expr else { return };
        if let Some(attrs) = attributes(&mut group.expr) {
            attrs.splice(..0, group.attrs.drain(..));
        }
        if group.attrs.is_empty() {
            *expr = std::mem::replace(&mut *group.expr, Expr::PLACEHOLDER);
        }
    }
}
