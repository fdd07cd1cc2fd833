//! Puts a poll at the head of a loop. At the default pace on a GPU, it compiles to nothing.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit_mut::VisitMut;
use syn::{Attribute, Block, Expr};

use super::wrap::{attributes, prepend};
use super::{Place, Polling, Rewriter, take_attribute};
use crate::names::{hygienic, mentions, parse_hygienic};
use crate::options::OnCut;

fn body(looped: &mut Expr) -> &mut Block {
    match looped {
        Expr::ForLoop(looped) => &mut looped.body,
        Expr::While(looped) => &mut looped.body,
        Expr::Loop(looped) => &mut looped.body,
        _ => unreachable!("only loops are passed here"),
    }
}

/// The condition of a `while`, if it may `continue` that loop and so never reach the body.
fn restarting_condition(looped: &mut Expr) -> Option<&mut Expr> {
    let Expr::While(looped) = looped else {
        return None;
    };
    let label = looped.label.as_ref()?.name.ident.to_string();
    let holds = |word| mentions(looped.cond.to_token_stream(), word);
    // Before edition 2024, nothing may precede a `let`.
    let restarts = holds("continue") && holds(&label) && !matches!(*looped.cond, Expr::Let(_));
    restarts.then_some(&mut looped.cond)
}

impl Rewriter<'_> {
    pub(super) fn looped(&mut self, looped: &mut Expr) {
        match attributes(looped).and_then(|attrs| take_attribute(attrs, "on_cut")) {
            Some(attr) => self.on_cut(looped, &attr),
            None => self.plain_loop(looped),
        }
    }

    fn plain_loop(&mut self, looped: &mut Expr) {
        let rt = self.rt;
        let polls = self.place.polling == Polling::Everywhere;
        self.findings.may_poll |= polls;
        self.visit_parts(looped);
        let head = match self.every().filter(|_| polls) {
            Some(every) => hygienic!(#rt::poll::<0, #every>()),
            None => hygienic!(#rt::loop_head()),
        };
        match restarting_condition(looped) {
            Some(condition) => {
                *condition = Expr::Verbatim(hygienic!({ #head; true } && #condition))
            }
            None => body(looped).stmts.insert(0, parse_hygienic!(#head;)),
        }
        if polls && !self.place.in_loop {
            prepend(looped, parse_hygienic!(#rt::keep_stores();));
        }
    }

    /// The loop polls at the top of its body and nowhere within, so the user's code sees the state
    /// between two iterations.
    fn on_cut(&mut self, looped: &mut Expr, attr: &Attribute) {
        let OnCut { cut_by, code } = match attr.parse_args() {
            Ok(on_cut) => on_cut,
            Err(error) => {
                self.findings.errors.push(error);
                return self.plain_loop(looped);
            }
        };
        if self.place.polling == Polling::Nowhere {
            let message = "this loop is never cut, so its `#[on_cut]` would never run: remove it";
            self.error(attr, message);
        }
        self.findings.may_poll = true;
        let (rt, every) = (self.rt, self.every().unwrap_or(hygienic!(0)));
        let guard = hygienic!(let mut __loop = #rt::OnCut::begin(););
        self.region(looped, Polling::OnlyOnCut, guard, |this, looped| {
            this.visit_parts(looped);
            let depth = this.place.no_poll_depth;
            let head = parse_hygienic! {
                __loop.head::<#depth, #every, { #rt::CutBy::#cut_by as u32 }>(|| { #(#code)*; });
            };
            body(looped).stmts.insert(0, head);
        });
    }

    /// The `N` of `every = N`, as a generic argument.
    fn every(&self) -> Option<TokenStream> {
        let (rt, every) = (self.rt, self.options.every.as_ref()?);
        Some(hygienic!({ #rt::every(#every) }))
    }

    /// Rewrites what is within the loop.
    fn visit_parts(&mut self, looped: &mut Expr) {
        if let Some(attrs) = attributes(looped) {
            self.visit_attributes_mut(attrs);
        }
        if let Expr::ForLoop(looped) = looped {
            self.visit_expr_mut(&mut looped.expr);
        }
        let inside = Place {
            in_loop: true,
            ..self.place
        };
        self.within(inside, |this| {
            if let Expr::While(looped) = looped {
                this.visit_expr_mut(&mut looped.cond);
            }
            this.visit_block_mut(body(looped));
        });
    }
}
