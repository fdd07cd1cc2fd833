//! Walks a function's body and rewrites it. The generated code only calls into `cancel-device`.

mod closures;
mod cooperation;
mod loops;
mod on_cut;
mod shapes;

use proc_macro2::TokenStream;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Error, Expr, Stmt};

use crate::analysis::{Scope, first_use_of_handle};
use crate::names::{ends_in, has, hygienic, parse_hygienic};
use crate::options::Options;

pub struct Rewriter<'a> {
    /// The path of `cancel_device::__rt`.
    rt: &'a TokenStream,
    options: &'a Options,
    scope: &'a Scope,
    is_kernel: bool,
    place: Place,
    /// How many labels have been made up. Each is new, or rustc would warn of shadowing.
    labels: u32,
    pub findings: Findings,
}

/// What holds where the walk is.
#[derive(Clone, Default)]
struct Place {
    /// Loops do not poll.
    muted: bool,
    /// They are muted by an `#[on_cut]` around them, and may have one of their own.
    saving: bool,
    /// A loop around this one polls.
    nested: bool,
    /// A loop or block around this place has a handle of its own.
    rebound: bool,
    in_unsafe: bool,
    /// Within a `let`, whose closures may be called anywhere.
    in_let: bool,
    /// Within one of several branches, whose barriers may pair up with the others'.
    forked: bool,
    /// If this is true at run time, no thread has been cut since the block last met.
    settled: Option<TokenStream>,
}

#[derive(Default)]
pub struct Findings {
    pub errors: Vec<Error>,
    /// Something may poll after the entry.
    pub polls: bool,
    /// Something does, too, unless all of these constants are true.
    pub polls_unless: Vec<TokenStream>,
    /// An `#[on_cut]` or a `#[no_poll]` relies on the `block` option.
    pub needs_block: bool,
}

impl<'a> Rewriter<'a> {
    pub fn new(
        rt: &'a TokenStream,
        options: &'a Options,
        scope: &'a Scope,
        is_kernel: bool,
    ) -> Self {
        let muted = options.stop.is_some();
        let place = Place {
            muted,
            in_unsafe: scope.is_unsafe,
            ..Place::default()
        };
        let findings = Findings {
            polls: !muted && scope.facts.lends,
            ..Findings::default()
        };
        Self {
            rt,
            options,
            scope,
            is_kernel,
            place,
            labels: 0,
            findings,
        }
    }

    /// Statements that make `handle` the one that the rest of their block uses.
    pub fn bind(&self, handle: &TokenStream) -> Vec<Stmt> {
        let parameter = self.scope.sole_handle().into_iter();
        let handle_macro = handle_macro(&hygienic!(__cancel), &hygienic!(__cancel_by_hand));
        parse_hygienic! {
            let __cancel = #handle;
            #(#[allow(unused_variables)] let #parameter = __cancel;)*
            #handle_macro
        }
    }

    fn within<T>(
        &mut self,
        change: impl FnOnce(&mut Place),
        walk: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.place.clone();
        change(&mut self.place);
        let result = walk(self);
        self.place = outer;
        result
    }

    fn error(&mut self, tokens: impl quote::ToTokens, message: &str) {
        self.findings
            .errors
            .push(Error::new_spanned(tokens, message));
    }

    /// Takes off an attribute that has no options, and tells whether it was there.
    fn take_marker(&mut self, attrs: &mut Vec<Attribute>, name: &str) -> bool {
        let Some(attr) = take_attribute(attrs, name) else {
            return false;
        };
        if !matches!(attr.meta, syn::Meta::Path(_)) {
            self.error(
                attr,
                &format!("there are no options here: write `#[{name}]`"),
            );
        }
        true
    }

    /// Where threads meet under `#[no_poll]`, only a cut in their own block may make them leave.
    fn shield_meetings(&mut self, unpolled: &Expr) {
        let meets = self.scope.facts_of_expr(unpolled).meets;
        self.findings.needs_block |= meets && self.options.stop.is_none();
    }

    /// Rewrites a loop or block under `#[no_poll]`.
    fn no_poll(&mut self, expr: &mut Expr) {
        self.shield_meetings(expr);
        self.within(
            |place| (place.muted, place.saving, place.rebound) = (true, false, true),
            |this| this.visit_expr_mut(expr),
        );
        shapes::prepend(expr, self.bind(&hygienic!(__cancel.muted())));
    }
}

/// Defines the macro through which `finish!` and the others find `handle`, and `poll!` `by_hand`.
fn handle_macro(handle: &TokenStream, by_hand: &TokenStream) -> Stmt {
    parse_hygienic! {
        #[allow(unused_macros)]
        macro_rules! this_needs_a_cancellable_function {
            () => { #handle };
            (by_hand) => { #by_hand };
        }
    }
}

fn take_attribute(attrs: &mut Vec<Attribute>, name: &str) -> Option<Attribute> {
    let at = attrs.iter().position(|attr| ends_in(attr.path(), name))?;
    Some(attrs.remove(at))
}

/// The attributes of the expressions that ours may stand on.
fn attributes(expr: &mut Expr) -> Option<&mut Vec<Attribute>> {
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

impl VisitMut for Rewriter<'_> {
    /// Items are left alone. They see our local macro, but cannot reach the handle that it names.
    fn visit_item_mut(&mut self, item: &mut syn::Item) {
        let syn::Item::Fn(function) = item else {
            return;
        };
        let is_marked = function.attrs.iter().any(|attr| has(attr, "cancellable"));
        if !is_marked && let Some(mac) = first_use_of_handle(&function.block) {
            let message = "this function has no handle: give it `#[cancellable]` and a parameter \
                           `cancel: Cancel`, or make it a closure";
            let error = Error::new_spanned(mac, message).into_compile_error();
            function.block.stmts.insert(0, handle_macro(&error, &error));
        }
    }

    // So are the constant expressions within types and generic arguments.
    fn visit_type_mut(&mut self, _: &mut syn::Type) {}
    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}

    /// Ours are taken off before the walk gets here, so any that remain are misplaced.
    fn visit_attributes_mut(&mut self, attrs: &mut Vec<Attribute>) {
        for (name, fix) in [
            (
                "no_poll",
                "`#[no_poll]` goes on a loop, block or closure: put this in a block",
            ),
            (
                "on_cut",
                "`#[on_cut]` goes on a `for`, `while` or `loop`: move it there",
            ),
            (
                "cancellable",
                "within a function, `#[cancellable]` goes only on a closure: remove it",
            ),
        ] {
            if let Some(attr) = take_attribute(attrs, name) {
                self.error(attr, fix);
            }
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.statements(block);
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        self.within(
            |place| place.in_let = true,
            |this| visit_mut::visit_local_mut(this, local),
        );
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Expr::Closure(closure) = expr {
            return self.closure(closure);
        }
        if attributes(expr).is_some_and(|attrs| self.take_marker(attrs, "no_poll")) {
            return self.no_poll(expr);
        }
        let descend = |this: &mut Self, expr: &mut Expr| visit_mut::visit_expr_mut(this, expr);
        match expr {
            Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_) => self.looped(expr),
            Expr::Call(_) | Expr::Macro(_) => {
                descend(self, expr);
                self.cooperate(expr);
            }
            Expr::Match(_)
            | Expr::If(syn::ExprIf {
                else_branch: Some(_),
                ..
            }) => {
                self.within(|place| place.forked = true, |this| descend(this, expr));
            }
            Expr::Unsafe(_) => {
                self.within(|place| place.in_unsafe = true, |this| descend(this, expr))
            }
            Expr::Repeat(array) => self.visit_expr_mut(&mut array.expr),
            Expr::Const(_) | Expr::Async(_) => {}
            _ => descend(self, expr),
        }
    }
}
