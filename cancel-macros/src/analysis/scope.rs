//! The names that a function binds.

use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{
    Block, Expr, ExprClosure, FnArg, Ident, Item, ItemFn, Pat, PatIdent, Path, ReturnType, Stmt,
};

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
        let facts = Facts::of_stmts(&function.block.stmts, handle.as_ref());
        Self {
            bindings,
            slices: slices.collect(),
            handle,
            returns_closure,
            is_unsafe,
            facts,
        }
    }

    pub fn facts_of(&self, stmts: &[Stmt]) -> Facts {
        Facts::of_stmts(stmts, self.handle.as_ref())
    }

    pub fn facts_of_loop(&self, condition: Option<&Expr>, body: &Block) -> Facts {
        Facts::of_loop(condition, body, self.handle.as_ref())
    }

    /// The helper's `Cancel` parameter, if that name means nothing else in the function.
    pub fn sole_handle(&self) -> Option<&Ident> {
        self.handle
            .as_ref()
            .filter(|handle| self.bindings.of(handle).count() == 1)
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
        let mut own = Bindings::default();
        own.visit_expr_closure(closure);
        let mut used = Names::default();
        used.visit_expr(&closure.body);
        let captures = used.0.iter().any(|name| {
            let is_outer = name == "self" || self.bindings.of(name).next().is_some();
            is_outer
                && own.of(name).next().is_none()
                && !name.to_string().starts_with(char::is_uppercase)
        });
        captures && (closure.capture.is_some() || !self.returns_closure)
    }
}

/// The names that stand alone as expressions.
#[derive(Default)]
pub(super) struct Names(pub Vec<Ident>);

impl<'ast> Visit<'ast> for Names {
    fn visit_item(&mut self, _: &'ast Item) {}

    fn visit_expr_path(&mut self, path: &'ast syn::ExprPath) {
        self.0.extend(path.path.get_ident().cloned());
    }
}
