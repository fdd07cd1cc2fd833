//! Measures loops with constant bounds. The macro cannot know a constant's value, so each
//! measure is an expression of type `Work` that the optimizer folds.

use proc_macro2::TokenStream;
use syn::visit::{self, Visit};
use syn::{BinOp, Block, Expr, ExprRange, Item, RangeLimits, Stmt};

use super::{Scope, halves, integer, peel};
use crate::names::hygienic;

/// An upper bound on the items of `0..N`, `(0..N).rev()` or `(0..N).step_by(M)`, as an `i128`.
pub fn constant_count(iter: &Expr, scope: &Scope) -> Option<TokenStream> {
    match peel(iter) {
        Expr::Range(ExprRange {
            start: Some(start),
            end: Some(end),
            limits,
            ..
        }) => {
            let (start, end) = (constant(start, scope)?, constant(end, scope)?);
            let last = i128::from(matches!(limits, RangeLimits::Closed(_)));
            Some(hygienic!(#end.saturating_sub(#start).saturating_add(#last)))
        }
        Expr::MethodCall(call) if call.method == "rev" => constant_count(&call.receiver, scope),
        Expr::MethodCall(call) if call.method == "step_by" && call.args.len() == 1 => {
            let count = constant_count(&call.receiver, scope)?;
            let step = constant(&call.args[0], scope)?;
            Some(hygienic!((#count / #step.max(1))))
        }
        _ => None,
    }
}

/// The value of simple arithmetic on literals and constants, as an `i128`.
fn constant(expr: &Expr, scope: &Scope) -> Option<TokenStream> {
    match peel(expr) {
        Expr::Path(path) if scope.is_constant(&path.path) => Some(hygienic!((#path as i128))),
        Expr::Cast(cast) => constant(&cast.expr, scope),
        Expr::Unary(negated) if matches!(negated.op, syn::UnOp::Neg(_)) => {
            constant(&negated.expr, scope).map(|value| hygienic!(#value.saturating_neg()))
        }
        Expr::Binary(binary) => {
            let (left, right) = (
                constant(&binary.left, scope)?,
                constant(&binary.right, scope)?,
            );
            Some(match binary.op {
                BinOp::Add(_) => hygienic!(#left.saturating_add(#right)),
                BinOp::Sub(_) => hygienic!(#left.saturating_sub(#right)),
                BinOp::Mul(_) => hygienic!(#left.saturating_mul(#right)),
                BinOp::Div(_) => hygienic!((#left / #right.max(1))),
                _ => return None,
            })
        }
        literal => i128::try_from(integer(literal)?)
            .ok()
            .map(|value| hygienic!(#value)),
    }
}

/// The work of a `for` loop of `count` iterations, if all loops within it are constant too.
pub fn work_of_loop(
    count: &TokenStream,
    body: &Block,
    scope: &Scope,
    rt: &TokenStream,
) -> Option<TokenStream> {
    let body = sum(scope, rt, |sum| sum.visit_block(body))?;
    Some(hygienic!(#body.times(#count)))
}

/// The work of a statement, if all its loops are constant.
pub fn work_of_stmt(stmt: &Stmt, scope: &Scope, rt: &TokenStream) -> Option<TokenStream> {
    sum(scope, rt, |sum| sum.visit_stmt(stmt))
}

fn sum(scope: &Scope, rt: &TokenStream, visit: impl FnOnce(&mut Sum)) -> Option<TokenStream> {
    let mut sum = Sum {
        scope,
        rt,
        loops: Some(Vec::new()),
    };
    visit(&mut sum);
    let loops = sum.loops?;
    Some(hygienic!(#rt::Work::NONE #(.then(#loops))*))
}

struct Sum<'a> {
    scope: &'a Scope,
    rt: &'a TokenStream,
    loops: Option<Vec<TokenStream>>,
}

impl<'ast> Visit<'ast> for Sum<'_> {
    /// A constant that is declared within is out of scope where the measure is taken.
    fn visit_item(&mut self, item: &'ast Item) {
        if !matches!(item, Item::Static(_) | Item::Fn(_)) {
            self.loops = None;
        }
    }

    /// So is one that is configured out.
    fn visit_attribute(&mut self, attr: &'ast syn::Attribute) {
        if attr.path().is_ident("cfg") {
            self.loops = None;
        }
    }

    fn visit_expr(&mut self, expr: &'ast Expr) {
        let (attrs, count, body) = match expr {
            Expr::ForLoop(looped) => (
                &looped.attrs,
                constant_count(&looped.expr, self.scope),
                &looped.body,
            ),
            Expr::While(looped) => (
                &looped.attrs,
                halves(looped, self.scope).then(|| hygienic!(8)),
                &looped.body,
            ),
            Expr::Loop(looped) => (&looped.attrs, None, &looped.body),
            Expr::Const(_) => return,
            _ => return visit::visit_expr(self, expr),
        };
        attrs.iter().for_each(|attr| self.visit_attribute(attr));
        let work = count.and_then(|count| work_of_loop(&count, body, self.scope, self.rt));
        match (&mut self.loops, work) {
            (Some(loops), Some(work)) => loops.push(work),
            _ => self.loops = None,
        }
    }
}
