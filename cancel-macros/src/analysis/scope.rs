//! The names that a function binds.

use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{
    Block, Expr, ExprClosure, FnArg, Ident, Item, ItemFn, Pat, PatIdent, Path, ReturnType, Stmt,
};

use super::captures::Captures;
use super::{Facts, integer, name, peel};
use crate::names::{last_name, mentions};
use crate::role::slice_element;

pub struct Scope {
    /// Every binding in the function, whatever its block. Questions about a name are answered for
    /// all bindings of that name at once, which errs on the safe side.
    bindings: Bindings,
    /// Parameters that are slices.
    slices: Vec<Ident>,
    /// A helper's `Cancel` parameter.
    handle: Option<Ident>,
    captures: Captures,
    /// Whether it may return a closure, which then cannot borrow the handle.
    returns_closure: bool,
    pub is_unsafe: bool,
    pub facts: Facts,
}

#[derive(Default)]
pub(super) struct Bindings(Vec<PatIdent>);

impl Bindings {
    pub fn of<'a>(&'a self, name: &'a Ident) -> impl Iterator<Item = &'a PatIdent> {
        self.0.iter().filter(move |binding| binding.ident == *name)
    }
}

impl<'ast> Visit<'ast> for Bindings {
    fn visit_item(&mut self, _: &'ast Item) {}

    fn visit_pat_ident(&mut self, pat: &'ast PatIdent) {
        self.0.push(pat.clone());
        visit::visit_pat_ident(self, pat);
    }
}

impl Scope {
    pub fn of(function: &ItemFn, handle: Option<Ident>) -> Self {
        let mut bindings = Bindings::default();
        bindings.visit_item_fn(function);
        let slices = function.sig.inputs.iter().filter_map(|input| match input {
            FnArg::Typed(input) => match &*input.pat {
                Pat::Ident(pat) => slice_element(&input.ty).map(|_| pat.ident.clone()),
                _ => None,
            },
            FnArg::Receiver(_) => None,
        });
        let returns_closure = match &function.sig.output {
            ReturnType::Type(_, ty) => ["impl", "dyn"]
                .iter()
                .any(|word| mentions(ty.to_token_stream(), word)),
            ReturnType::Default => false,
        };
        let is_unsafe = matches!(function.sig.safety, syn::Safety::Unsafe(_));
        let facts = Facts::collect(handle.as_ref(), |facts| facts.visit_block(&function.block));
        Self {
            bindings,
            slices: slices.collect(),
            handle,
            captures: Captures::of(function),
            returns_closure,
            is_unsafe,
            facts,
        }
    }

    pub fn facts_of(&self, stmts: &[Stmt]) -> Facts {
        Facts::collect(self.handle.as_ref(), |facts| {
            stmts.iter().for_each(|stmt| facts.visit_stmt(stmt));
        })
    }

    pub fn facts_of_expr(&self, expr: &Expr) -> Facts {
        Facts::collect(self.handle.as_ref(), |facts| facts.visit_expr(expr))
    }

    pub fn facts_of_loop(&self, condition: Option<&Expr>, body: &Block) -> Facts {
        Facts::collect(self.handle.as_ref(), |facts| {
            condition.inspect(|condition| facts.visit_expr(condition));
            facts.visit_block(body);
        })
    }

    /// Whether the block indexes something that may be an array in registers.
    pub fn indexes_array(&self, block: &Block) -> bool {
        struct Finder<'a>(&'a Scope, bool);
        impl<'ast> Visit<'ast> for Finder<'_> {
            fn visit_expr_index(&mut self, index: &'ast syn::ExprIndex) {
                self.1 |= !name(&index.expr).is_some_and(|name| self.0.slices.contains(name));
                visit::visit_expr_index(self, index);
            }
        }
        let mut finder = Finder(self, false);
        finder.visit_block(block);
        finder.1
    }

    /// The helper's `Cancel` parameter, if that name means nothing else in the function and is never
    /// assigned.
    pub fn sole_handle(&self) -> Option<&Ident> {
        self.handle.as_ref().filter(|handle| {
            let mut bindings = self.bindings.of(handle);
            bindings
                .next()
                .is_some_and(|only| only.mutability.is_none())
                && bindings.next().is_none()
        })
    }

    /// Whether the path is spelt as a constant, and is no local.
    pub(super) fn is_constant(&self, path: &Path) -> bool {
        let is_local = path
            .get_ident()
            .is_some_and(|name| self.bindings.of(name).next().is_some());
        !is_local && !last_name(path).contains(char::is_lowercase)
    }

    /// Whether the expression has no effect, and one value for as long as its names are in scope.
    /// A `static mut` is spelt as a constant, so the caller says whether one could change meanwhile.
    pub(super) fn is_steady(&self, expr: &Expr, may_be_static: bool) -> bool {
        let is_immutable = |name: &Ident| {
            let mut bindings = self.bindings.of(name).peekable();
            bindings.peek().is_some() && bindings.all(|binding| binding.mutability.is_none())
        };
        match peel(expr) {
            Expr::Cast(cast) => self.is_steady(&cast.expr, may_be_static),
            Expr::Path(path) if self.is_constant(&path.path) => !may_be_static,
            Expr::MethodCall(call) if call.method == "len" => {
                name(&call.receiver).is_some_and(|slice| {
                    self.slices.contains(slice)
                        && is_immutable(slice)
                        && self.bindings.of(slice).count() == 1
                })
            }
            expr => integer(expr).is_some() || name(expr).is_some_and(is_immutable),
        }
    }

    /// Whether the closure can take the handle without ceasing to be what it is: it captures
    /// something already, so it coerces to no `fn`, and it does not outlive a borrow.
    pub fn may_capture_handle(&self, closure: &ExprClosure) -> bool {
        self.captures.includes(closure) && (closure.capture.is_some() || !self.returns_closure)
    }
}
