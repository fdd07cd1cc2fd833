//! Finds the closures that capture something, and so coerce to no `fn`.

use syn::visit::{self, Visit};
use syn::{Attribute, Block, Expr, ExprClosure, Ident, Item, ItemFn, Local, Macro};

use super::calls::uses_handle;
use crate::names::ends_in;

/// Closures are known by the address of their boxed body, which stays put while they move.
#[derive(Default)]
pub struct Captures(Vec<*const Expr>);

impl Captures {
    pub fn of(function: &ItemFn) -> Self {
        let mut walk = Walk::default();
        walk.visit_item_fn(function);
        walk.found
    }

    /// Whether the closure surely captures. What a macro's arguments name is not seen.
    pub fn includes(&self, closure: &ExprClosure) -> bool {
        self.0.contains(&&raw const *closure.body)
    }
}

#[derive(Default)]
struct Walk {
    /// The locals in scope, oldest first.
    locals: Vec<Ident>,
    /// The enclosing closures, each with the number of locals outside it.
    closures: Vec<(*const Expr, usize)>,
    found: Captures,
}

impl Walk {
    fn scoped(&mut self, walk: impl FnOnce(&mut Self)) {
        let outside = self.locals.len();
        walk(self);
        self.locals.truncate(outside);
    }

    /// Notes a use of the local at this place, or of `self` or the handle, which all closures lack.
    fn capture(&mut self, local: Option<usize>) {
        let lacks = |outside| local.is_none_or(|local| local < outside);
        let closures = self.closures.iter().filter(|(_, outside)| lacks(*outside));
        self.found.0.extend(closures.map(|(body, _)| body));
    }
}

impl<'ast> Visit<'ast> for Walk {
    fn visit_item(&mut self, _: &'ast Item) {}

    /// A capital suggests a constant or a variant.
    fn visit_pat_ident(&mut self, pat: &'ast syn::PatIdent) {
        if !pat.ident.to_string().starts_with(char::is_uppercase) {
            self.locals.push(pat.ident.clone());
        }
        visit::visit_pat_ident(self, pat);
    }

    fn visit_block(&mut self, block: &'ast Block) {
        self.scoped(|this| visit::visit_block(this, block));
    }

    fn visit_arm(&mut self, arm: &'ast syn::Arm) {
        self.scoped(|this| visit::visit_arm(this, arm));
    }

    fn visit_local(&mut self, local: &'ast Local) {
        if let Some(init) = &local.init {
            self.visit_local_init(init);
        }
        self.visit_pat(&local.pat);
    }

    fn visit_expr(&mut self, expr: &'ast Expr) {
        match expr {
            Expr::Path(path) if path.path.is_ident("self") => self.capture(None),
            Expr::Path(path) => {
                let is_named = |local| path.path.is_ident(local);
                if let Some(local) = self.locals.iter().rposition(is_named) {
                    self.capture(Some(local));
                }
            }
            Expr::Let(test) => {
                self.visit_expr(&test.expr);
                self.visit_pat(&test.pat);
            }
            Expr::If(branch) => {
                self.scoped(|this| {
                    this.visit_expr(&branch.cond);
                    this.visit_block(&branch.then_branch);
                });
                if let Some((_, otherwise)) = &branch.else_branch {
                    self.visit_expr(otherwise);
                }
            }
            Expr::ForLoop(looped) => self.scoped(|this| {
                looped
                    .attrs
                    .iter()
                    .for_each(|attr| this.visit_attribute(attr));
                this.visit_expr(&looped.expr);
                this.visit_pat(&looped.pat);
                this.visit_block(&looped.body);
            }),
            Expr::While(_) => self.scoped(|this| visit::visit_expr(this, expr)),
            Expr::Closure(closure) => {
                self.closures.push((&*closure.body, self.locals.len()));
                self.scoped(|this| visit::visit_expr_closure(this, closure));
                self.closures.pop();
            }
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_attribute(&mut self, attr: &'ast Attribute) {
        if ends_in(attr.path(), "cancellable") || ends_in(attr.path(), "on_cut") {
            self.capture(None);
        }
    }

    fn visit_macro(&mut self, mac: &'ast Macro) {
        if uses_handle(mac) {
            self.capture(None);
        }
    }
}
