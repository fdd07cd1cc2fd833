//! Measures loops with constant bounds. The macro cannot know a constant's value, so each
//! measure is an expression of type `Work` that the optimizer folds.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{BinOp, Expr, ExprForLoop, ExprRange, Ident, Item, RangeLimits, Stmt, Type};

use super::calls::MacroKind;
use super::{Scope, halves, integer, peel};
use crate::names::{hygienic, mentions};
use crate::role::peel_type;

/// A deeper nest is not measured, or the expansion would grow with the square of its depth.
const DEEPEST: usize = 8;

pub struct Measure {
    /// An expression that tells whether the code runs without a poll.
    pub is_short: TokenStream,
    /// The expression names nothing, so it is a constant wherever it stands.
    pub is_literal: bool,
}

impl Measure {
    /// The loop's measure, if its bounds are constant and so are those of all loops within.
    pub fn of_loop(looped: &ExprForLoop, scope: &Scope, rt: &TokenStream) -> Option<Self> {
        let mut sum = Sum::new(scope, rt, 0);
        let work = sum.for_loop(looped)?;
        Some(sum.measure(&work))
    }

    /// The statement's measure, if all its loops are constant.
    pub fn of_stmt(stmt: &Stmt, scope: &Scope, rt: &TokenStream) -> Option<Self> {
        let mut sum = Sum::new(scope, rt, 0);
        let work = sum.within(|sum| sum.visit_stmt(stmt))?;
        Some(sum.measure(&work))
    }
}

/// Adds up the loops of one level of a nest.
struct Sum<'a> {
    scope: &'a Scope,
    rt: &'a TokenStream,
    depth: usize,
    /// `None` once something cannot be measured.
    loops: Option<Vec<TokenStream>>,
    /// The first names of the constants' paths.
    constants: Vec<Ident>,
    /// Tokens that may declare a name, which is out of scope where the measure is taken.
    declarations: TokenStream,
    /// A constant may be a `static mut` that was read in an `unsafe` block.
    needs_unsafe: bool,
}

impl<'a> Sum<'a> {
    fn new(scope: &'a Scope, rt: &'a TokenStream, depth: usize) -> Self {
        Self {
            scope,
            rt,
            depth,
            loops: Some(Vec::new()),
            constants: Vec::new(),
            declarations: TokenStream::new(),
            needs_unsafe: false,
        }
    }

    fn measure(&self, work: &TokenStream) -> Measure {
        let is_short = match self.needs_unsafe {
            true => hygienic!((unsafe { #work }).is_short()),
            false => hygienic!(#work.is_short()),
        };
        Measure {
            is_short,
            is_literal: self.constants.is_empty(),
        }
    }

    /// The work of what `visit` walks, one level down.
    fn within(&mut self, visit: impl FnOnce(&mut Self)) -> Option<TokenStream> {
        if self.depth == DEEPEST {
            return None;
        }
        let mut inner = Self::new(self.scope, self.rt, self.depth + 1);
        visit(&mut inner);
        let is_declared = |name: &Ident| mentions(inner.declarations.clone(), &name.to_string());
        if inner.constants.iter().any(is_declared) {
            return None;
        }
        self.constants.extend(inner.constants);
        self.needs_unsafe |= inner.needs_unsafe;
        let (rt, loops) = (self.rt, inner.loops?);
        Some(hygienic!(#rt::Work::NONE #(.then(#loops))*))
    }

    fn for_loop(&mut self, looped: &ExprForLoop) -> Option<TokenStream> {
        let count = self.count(&looped.expr)?;
        let body = self.within(|sum| sum.visit_block(&looped.body))?;
        Some(hygienic!(#body.times(#count)))
    }

    /// An upper bound on the items of `0..N`, `(0..N).rev()` or `(0..N).step_by(M)`, as an `i128`.
    fn count(&mut self, iter: &Expr) -> Option<TokenStream> {
        match peel(iter) {
            Expr::Range(ExprRange {
                start: Some(start),
                end: Some(end),
                limits,
                ..
            }) => {
                let (start, end) = (self.constant(start)?, self.constant(end)?);
                let last = i128::from(matches!(limits, RangeLimits::Closed(_)));
                // The upper half of `u128` looks negative.
                Some(hygienic!((match (#start, #end) {
                    (0.., ..0) => i128::MAX,
                    (__start, __end) => __end.saturating_sub(__start).saturating_add(#last),
                })))
            }
            Expr::MethodCall(call) if call.method == "rev" => self.count(&call.receiver),
            Expr::MethodCall(call) if call.method == "step_by" && call.args.len() == 1 => {
                let count = self.count(&call.receiver)?;
                let step = divisor(&self.constant(&call.args[0])?);
                Some(hygienic!(#count.saturating_sub(1).div_euclid(#step).saturating_add(1)))
            }
            _ => None,
        }
    }

    /// The value of simple arithmetic on literals and constants, as an `i128`. It cannot panic.
    fn constant(&mut self, expr: &Expr) -> Option<TokenStream> {
        match peel(expr) {
            Expr::Path(path) if self.scope.is_constant(&path.path) => {
                let first = path.path.segments.first()?;
                self.constants.push(first.ident.clone());
                Some(hygienic!((#path as i128)))
            }
            Expr::Cast(cast) => {
                let value = self.constant(&cast.expr)?;
                match peel_type(&cast.ty) {
                    Type::Path(ty) if is_integer(&ty.path) => {
                        Some(hygienic!((#value as #ty as i128)))
                    }
                    _ => None,
                }
            }
            Expr::Unary(negated) if matches!(negated.op, syn::UnOp::Neg(_)) => {
                let value = self.constant(&negated.expr)?;
                Some(hygienic!(#value.saturating_neg()))
            }
            Expr::Binary(binary) => {
                let (left, right) = (self.constant(&binary.left)?, self.constant(&binary.right)?);
                Some(match binary.op {
                    BinOp::Add(_) => hygienic!(#left.saturating_add(#right)),
                    BinOp::Sub(_) => hygienic!(#left.saturating_sub(#right)),
                    BinOp::Mul(_) => hygienic!(#left.saturating_mul(#right)),
                    BinOp::Div(_) => {
                        let right = divisor(&right);
                        hygienic!(#left.saturating_div(#right))
                    }
                    _ => return None,
                })
            }
            literal => i128::try_from(integer(literal)?)
                .ok()
                .map(|value| hygienic!(#value)),
        }
    }
}

/// The value, or one in place of zero.
fn divisor(value: &TokenStream) -> TokenStream {
    hygienic!(match #value { 0 => 1, __divisor => __divisor })
}

fn is_integer(ty: &syn::Path) -> bool {
    let name = ty.get_ident().map(Ident::to_string).unwrap_or_default();
    let size = name.strip_prefix(['i', 'u']);
    matches!(size, Some("8" | "16" | "32" | "64" | "128" | "size"))
}

impl<'ast> Visit<'ast> for Sum<'_> {
    fn visit_item(&mut self, item: &'ast Item) {
        match item {
            Item::Static(item) => item.ident.to_tokens(&mut self.declarations),
            Item::Fn(_) => {}
            _ => self.loops = None,
        }
    }

    fn visit_stmt_macro(&mut self, stmt: &'ast syn::StmtMacro) {
        if MacroKind::of(&stmt.mac) == MacroKind::Unknown {
            stmt.mac.tokens.to_tokens(&mut self.declarations);
        }
        visit::visit_stmt_macro(self, stmt);
    }

    /// A constant may be configured out along with the code that uses it.
    fn visit_attribute(&mut self, attr: &'ast syn::Attribute) {
        if attr.path().is_ident("cfg") {
            self.loops = None;
        }
    }

    fn visit_expr_unsafe(&mut self, block: &'ast syn::ExprUnsafe) {
        let outside = self.constants.len();
        visit::visit_expr_unsafe(self, block);
        self.needs_unsafe |= self.constants.len() > outside;
    }

    fn visit_expr(&mut self, expr: &'ast Expr) {
        let (attrs, work) = match expr {
            Expr::ForLoop(looped) => (&looped.attrs, self.for_loop(looped)),
            Expr::While(looped) if halves(looped, self.scope) => {
                let body = self.within(|sum| sum.visit_block(&looped.body));
                (&looped.attrs, body.map(|body| hygienic!(#body.times(8))))
            }
            Expr::While(_) | Expr::Loop(_) => return self.loops = None,
            Expr::Const(_) => return,
            _ => return visit::visit_expr(self, expr),
        };
        attrs.iter().for_each(|attr| self.visit_attribute(attr));
        match (&mut self.loops, work) {
            (Some(loops), Some(work)) => loops.push(work),
            _ => self.loops = None,
        }
    }
}
