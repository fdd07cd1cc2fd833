//! Walks a function's body and rewrites it. The generated code only calls into `cancel-device`.

mod loops;
mod wrap;

use proc_macro2::TokenStream;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Error, Expr, ExprClosure, Stmt};

use self::wrap::{attributes, prepend};
use crate::names::{ends_in, has, hygienic, parse_hygienic};
use crate::options::Options;

pub struct Rewriter<'a> {
    /// The path of `cancel_device::__rt`.
    rt: &'a TokenStream,
    options: &'a Options,
    place: Place,
    pub findings: Findings,
}

/// What holds where the walk is.
#[derive(Clone, Copy)]
struct Place {
    polling: Polling,
    /// How many `#[no_poll]` regions and `#[on_cut]` loops of this function are around it.
    no_poll_depth: u32,
    in_loop: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Polling {
    Everywhere,
    /// Within an `#[on_cut]` loop.
    OnlyOnCut,
    /// Under `#[no_poll]` or `stop`.
    Nowhere,
}

#[derive(Default)]
pub struct Findings {
    pub errors: Vec<Error>,
    /// There is a loop that polls, or a macro, which may.
    pub may_poll: bool,
    pub has_no_poll: bool,
}

impl<'a> Rewriter<'a> {
    pub fn new(rt: &'a TokenStream, options: &'a Options) -> Self {
        let polling = match options.stop {
            Some(_) => Polling::Nowhere,
            None => Polling::Everywhere,
        };
        Self {
            rt,
            options,
            place: Place {
                polling,
                no_poll_depth: 0,
                in_loop: false,
            },
            findings: Findings::default(),
        }
    }

    fn within(&mut self, place: Place, walk: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.place, place);
        walk(self);
        self.place = outer;
    }

    fn error(&mut self, tokens: impl quote::ToTokens, message: &str) {
        let error = Error::new_spanned(tokens, message);
        self.findings.errors.push(error);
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

    /// Makes `expr` a region that does not poll for as long as the value of `guard` lives. `walk`
    /// rewrites what is in it.
    fn region(
        &mut self,
        expr: &mut Expr,
        polling: Polling,
        guard: TokenStream,
        walk: impl FnOnce(&mut Self, &mut Expr),
    ) {
        self.findings.has_no_poll = true;
        let no_poll_depth = self.place.no_poll_depth + 1;
        let inside = Place {
            polling,
            no_poll_depth,
            ..self.place
        };
        self.within(inside, |this| walk(this, expr));
        let handle_macro = handle_macro(&hygienic!(__cancel), &hygienic!(#no_poll_depth));
        prepend(expr, parse_hygienic!(#guard #handle_macro));
    }

    fn no_poll(&mut self, expr: &mut Expr) {
        let rt = self.rt;
        let guard = hygienic!(let __no_poll = #rt::NoPoll::begin(););
        self.region(expr, Polling::Nowhere, guard, Self::visit_expr_mut);
    }

    fn closure(&mut self, closure: &mut ExprClosure) {
        // A closure is part of its function, so the attribute on it says what holds anyway.
        self.take_marker(&mut closure.attrs, "cancellable");
        let is_region = self.take_marker(&mut closure.attrs, "no_poll");
        self.visit_attributes_mut(&mut closure.attrs);
        let inside = Place {
            in_loop: false,
            ..self.place
        };
        self.within(inside, |this| match is_region {
            true => this.no_poll(&mut closure.body),
            false => this.visit_expr_mut(&mut closure.body),
        });
    }
}

/// Defines the macro through which `finish!` and the others find the handle, and `poll!` its depth.
pub fn handle_macro(handle: &TokenStream, no_poll_depth: &TokenStream) -> Stmt {
    parse_hygienic! {
        #[allow(unused_macros)]
        macro_rules! this_needs_a_cancellable_function {
            () => { #handle };
            (no_poll_depth) => { #no_poll_depth };
        }
    }
}

fn take_attribute(attrs: &mut Vec<Attribute>, name: &str) -> Option<Attribute> {
    let at = attrs.iter().position(|attr| ends_in(attr.path(), name))?;
    Some(attrs.remove(at))
}

impl VisitMut for Rewriter<'_> {
    /// Items are left alone. They see our local macro, but cannot reach the handle that it names.
    fn visit_item_mut(&mut self, item: &mut syn::Item) {
        if let syn::Item::Fn(function) = item
            && !function.attrs.iter().any(|attr| has(attr, "cancellable"))
        {
            let message = "this function has no handle: give it `#[cancellable]` and a parameter \
                           `cancel: Cancel`, or make it a closure";
            let error = Error::new(function.sig.ident.span(), message).into_compile_error();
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

    fn visit_macro_mut(&mut self, mac: &mut syn::Macro) {
        if self.options.stop.is_none() {
            self.findings.may_poll = true;
        } else if ends_in(&mac.path, "poll") {
            let message =
                "under `stop`, a running block is never cut: remove this poll, or the option";
            self.error(mac, message);
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Expr::Closure(closure) = expr {
            return self.closure(closure);
        }
        if attributes(expr).is_some_and(|attrs| self.take_marker(attrs, "no_poll")) {
            return self.no_poll(expr);
        }
        match expr {
            Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_) => self.looped(expr),
            Expr::Repeat(array) => self.visit_expr_mut(&mut array.expr),
            Expr::Const(_) | Expr::Async(_) => {}
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}
