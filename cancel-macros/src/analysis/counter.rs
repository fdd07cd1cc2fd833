//! Finds the counter of a `while` loop.

use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{BinOp, Block, Expr, ExprBinary, ExprWhile, Ident, Item, Stmt};

use super::scope::Bindings;
use super::{Scope, integer, name, peel};
use crate::names::{ends_in, mentions};

/// `while BEFORE && counter < end && AFTER { ..; counter += step; .. }`, where every iteration
/// takes the step and nothing else changes the three.
pub struct Counter {
    pub counter: Ident,
    pub end: Expr,
    /// The end may be a `static mut`, which the body could write through a pointer.
    pub end_may_move: bool,
    pub step: Expr,
    pub before: Vec<Expr>,
    pub comparison: Expr,
    pub after: Vec<Expr>,
}

impl Counter {
    /// `in_unsafe` tells whether the loop stands where it could read a `static mut`.
    pub fn of(looped: &ExprWhile, scope: &Scope, in_unsafe: bool) -> Option<Self> {
        let body = scope.facts_of(&looped.body.stmts);
        let may_be_static = in_unsafe && (body.opaque || body.meets);
        let mut terms = Vec::new();
        split_conjunction(&looped.cond, &mut terms);
        // The terms are emitted twice, so they must hold nothing that is rewritten or declared.
        let condition = scope.facts_of_expr(&looped.cond);
        let words = looped.cond.to_token_stream();
        let declares = ["let", "static", "const"]
            .iter()
            .any(|word| mentions(words.clone(), word));
        if declares || condition.opaque || condition.loops || condition.macros || condition.meets {
            return None;
        }
        // Nor may the loop's flow, or what the borrow checker knows of it, depend on them.
        if condition.continues || condition.assigns {
            return None;
        }
        terms.iter().enumerate().find_map(|(at, term)| {
            let Expr::Binary(ExprBinary {
                left,
                op: BinOp::Lt(_),
                right: end,
                ..
            }) = peel(term)
            else {
                return None;
            };
            // A `static mut` is spelt as a constant, and may change anywhere.
            let counter = name(left).filter(|&name| !scope.is_constant(&name.clone().into()))?;
            let update = sole_update(counter, looped, scope)?;
            let is_steady =
                |expr| scope.is_steady(expr, may_be_static) && !is_shadowed(expr, &looped.body);
            let counts_up = matches!(update.op, BinOp::AddAssign(_));
            (counts_up && is_steady(end) && is_steady(&update.right)).then(|| Self {
                counter: counter.clone(),
                end: (**end).clone(),
                end_may_move: !scope.is_steady(end, in_unsafe),
                step: (*update.right).clone(),
                before: terms[..at].to_vec(),
                comparison: term.clone(),
                after: terms[at + 1..].to_vec(),
            })
        })
    }
}

/// Whether the loop is `while n > 0 { ..; n /= 2 }` or the like, and so is short.
pub fn halves(looped: &ExprWhile, scope: &Scope) -> bool {
    let Expr::Binary(test) = peel(&looped.cond) else {
        return false;
    };
    let ends_above_zero = match (&test.op, integer(&test.right)) {
        (BinOp::Gt(_), floor) => floor.is_some(),
        (BinOp::Ge(_), floor) => floor >= Some(1),
        _ => false,
    };
    let update = name(&test.left).and_then(|counter| sole_update(counter, looped, scope));
    ends_above_zero
        && update.is_some_and(|update| match update.op {
            BinOp::DivAssign(_) => integer(&update.right) >= Some(2),
            BinOp::ShrAssign(_) => integer(&update.right) >= Some(1),
            _ => false,
        })
}

fn split_conjunction(expr: &Expr, terms: &mut Vec<Expr>) {
    match peel(expr) {
        Expr::Binary(ExprBinary {
            left,
            op: BinOp::And(_),
            right,
            ..
        }) => {
            split_conjunction(left, terms);
            split_conjunction(right, terms);
        }
        term => terms.push(term.clone()),
    }
}

/// The one statement that changes `counter`, if every iteration that ends runs it.
fn sole_update<'a>(
    counter: &Ident,
    looped: &'a ExprWhile,
    scope: &Scope,
) -> Option<&'a ExprBinary> {
    let mut writes = Writes {
        name: counter,
        count: 0,
    };
    writes.visit_expr_while(looped);
    if writes.count != 1 || scope.facts_of(&looped.body.stmts).continues {
        return None;
    }
    looped.body.stmts.iter().find_map(|stmt| match stmt {
        Stmt::Expr(expr, _) => match peel(expr) {
            Expr::Binary(update) if name(&update.left) == Some(counter) && assigns(&update.op) => {
                Some(update)
            }
            _ => None,
        },
        _ => None,
    })
}

fn assigns(op: &BinOp) -> bool {
    let op = op.to_token_stream().to_string();
    op.ends_with('=') && !["==", "!=", "<=", ">="].contains(&op.as_str())
}

/// Whether a name in `expr` may mean something else inside `body`, or is assigned there.
fn is_shadowed(expr: &Expr, body: &Block) -> bool {
    let mut names = Names::default();
    names.visit_expr(expr);
    let mut bindings = Bindings::default();
    bindings.visit_block(body);
    let declares = |word| mentions(body.to_token_stream(), word);
    names.0.iter().any(|name| {
        let mut writes = Writes { name, count: 0 };
        writes.visit_block(body);
        let is_item = name.to_string().starts_with(char::is_uppercase);
        writes.count > 0
            || bindings.of(name).next().is_some()
            || is_item && (declares("const") || declares("use"))
    })
}

/// Counts the places that may change or rebind a local.
struct Writes<'a> {
    name: &'a Ident,
    count: usize,
}

impl<'ast> Visit<'ast> for Writes<'_> {
    fn visit_item(&mut self, _: &'ast Item) {}

    fn visit_pat_ident(&mut self, pat: &'ast syn::PatIdent) {
        self.count += usize::from(pat.ident == *self.name || pat.by_ref.is_some());
    }

    fn visit_macro(&mut self, mac: &'ast syn::Macro) {
        let takes_address = ends_in(&mac.path, "addr_of_mut");
        let place = mac.parse_body().ok().filter(|_| takes_address);
        self.count += usize::from(place.is_some_and(|place| is_part_of(self.name, &place)));
    }

    fn visit_expr(&mut self, expr: &'ast Expr) {
        let target = match expr {
            Expr::Assign(assign) => Some(&assign.left),
            Expr::Binary(binary) if assigns(&binary.op) => Some(&binary.left),
            Expr::Reference(borrow) if borrow.mutability.is_some() => Some(&borrow.expr),
            Expr::RawAddr(borrow) => Some(&borrow.expr),
            Expr::MethodCall(call) if call.method.to_string().ends_with("_assign") => {
                Some(&call.receiver)
            }
            _ => None,
        };
        self.count += usize::from(target.is_some_and(|target| is_part_of(self.name, target)));
        visit::visit_expr(self, expr);
    }
}

fn is_part_of(local: &Ident, place: &Expr) -> bool {
    match peel(place) {
        Expr::Tuple(tuple) => tuple.elems.iter().any(|place| is_part_of(local, place)),
        Expr::Array(array) => array.elems.iter().any(|place| is_part_of(local, place)),
        place => name(place) == Some(local),
    }
}

/// The names that stand alone as expressions.
#[derive(Default)]
struct Names(Vec<Ident>);

impl<'ast> Visit<'ast> for Names {
    fn visit_item(&mut self, _: &'ast Item) {}

    fn visit_expr_path(&mut self, path: &'ast syn::ExprPath) {
        self.0.extend(path.path.get_ident().cloned());
    }
}
