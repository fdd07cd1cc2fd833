//! Chooses how each loop polls.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, Lifetime};

use super::{Rewriter, attributes, shapes, take_attribute};
use crate::analysis::{Counter, Facts, Measure, halves, peel};
use crate::names::{hygienic, mentions, near, parse_hygienic};

/// Only the innermost levels of a nest get a copy, so that the expansion grows linearly with its depth.
const COPIED_LEVELS: u32 = 2;

/// The body of a loop.
pub(super) fn body(looped: &mut Expr) -> &mut Block {
    match looped {
        Expr::ForLoop(looped) => &mut looped.body,
        Expr::While(looped) => &mut looped.body,
        Expr::Loop(looped) => &mut looped.body,
        _ => unreachable!("only loops are passed here"),
    }
}

/// Where errors about a loop, or any other expression, should point.
pub(super) fn keyword(expr: &Expr) -> Span {
    match expr {
        Expr::ForLoop(looped) => looped.for_token.span,
        Expr::While(looped) => looped.while_token.span,
        Expr::Loop(looped) => looped.loop_token.span,
        other => syn::spanned::Spanned::span(other),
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

/// Whether it is `a..b`, with or without `rev` and `step_by`.
fn is_range(iter: &Expr) -> bool {
    match peel(iter) {
        Expr::MethodCall(call) => {
            (call.method == "rev" || call.method == "step_by") && is_range(&call.receiver)
        }
        iter => matches!(iter, Expr::Range(_)),
    }
}

impl Rewriter<'_> {
    pub(super) fn looped(&mut self, looped: &mut Expr) {
        let on_cut = attributes(looped).and_then(|attrs| take_attribute(attrs, "on_cut"));
        let facts = match &*looped {
            Expr::While(looped) => self.scope.facts_of_loop(Some(&looped.cond), &looped.body),
            _ => self.scope.facts_of_loop(None, body(looped)),
        };
        match on_cut {
            Some(attr) => self.on_cut(looped, &attr, facts),
            None if self.place.muted => self.unpolled(looped),
            None => self.polled(looped, facts),
        }
    }

    /// Rewrites what is within the loop, which is `polled` or not.
    pub(super) fn interior(&mut self, looped: &mut Expr, polled: bool) {
        if let Some(attrs) = attributes(looped) {
            self.visit_attributes_mut(attrs);
        }
        match looped {
            Expr::ForLoop(looped) => self.visit_expr_mut(&mut looped.expr),
            Expr::While(looped) => self.visit_expr_mut(&mut looped.cond),
            _ => {}
        }
        self.within(
            |place| place.nested |= polled,
            |this| this.visit_block_mut(body(looped)),
        );
    }

    /// On the CPU executor a spin-wait must give way, even if it does not poll.
    pub(super) fn unpolled(&mut self, looped: &mut Expr) {
        self.interior(looped, false);
        if !matches!(looped, Expr::ForLoop(_)) {
            let rt = self.rt;
            body(looped)
                .stmts
                .insert(0, parse_hygienic!(#rt::breathe();));
        }
    }

    /// The `Body` that tells the pace how long the first strip may be.
    pub(super) fn cost(&self, facts: Facts) -> TokenStream {
        let rt = self.rt;
        match &self.options.every {
            Some(every) => hygienic!(#rt::Body::every::<{ #every }>()),
            None if facts.meets => hygienic!(#rt::Body::Meets),
            None if facts.opaque || facts.loops => hygienic!(#rt::Body::Opaque),
            None => hygienic!(#rt::Body::Plain),
        }
    }

    fn polled(&mut self, looped: &mut Expr, facts: Facts) {
        let (rt, scope) = (self.rt, self.scope);
        let cost = self.cost(facts);
        let exempts = !self.options.polls_every_head();
        // Short loops must stay unrollable, or the arrays that they index leave the registers.
        let may_skip =
            exempts && (!facts.opaque || self.place.nested || scope.indexes_array(body(looped)));
        let mut measure = None;
        let mut counter = None;
        match &*looped {
            Expr::ForLoop(looped) if may_skip => measure = Measure::of_loop(looped, scope, rt),
            Expr::While(tested) if exempts => {
                let is_constant = |stmt| Measure::of_stmt(stmt, scope, rt).is_some();
                if may_skip && halves(tested, scope) && tested.body.stmts.iter().all(is_constant) {
                    return self.interior(looped, false);
                }
                counter = Counter::of(tested, scope, self.place.in_unsafe);
            }
            _ => {}
        }
        match &measure {
            Some(measure) if measure.is_literal => {
                self.findings.polls_unless.push(measure.is_short.clone());
            }
            _ => self.findings.polls = true,
        }
        let short = measure.map(|measure| measure.is_short);
        let rebinds = facts.loops || facts.macros || facts.lends;
        let is_simple =
            restarting_condition(looped).is_none() && self.place.settled.is_none() && !facts.cuts;
        let together = is_simple
            .then(|| self.runs_together(body(looped)))
            .flatten();
        let cost = if together.is_some() {
            hygienic!(#rt::Body::Opaque)
        } else {
            cost
        };
        self.within(
            |place| {
                place.rebound |= rebinds;
                place.settled = place.settled.take().or(together.clone());
            },
            |this| this.interior(looped, true),
        );

        // An inner loop is mostly shorter than a strip, and then runs a copy that is as it was written.
        let is_inner = self.place.nested || !self.is_kernel;
        let has_copy = is_inner
            && short.is_none()
            && !facts.meets
            && !facts.declares
            && facts.height < COPIED_LEVELS;
        let copy = has_copy.then(|| shapes::PlainCopy {
            body: body(looped).clone(),
            len: hygienic!(#cost.first_len(__cancel)),
        });

        let mut setup = match &short {
            Some(short) => hygienic!(let mut __pace = #rt::Pace::unless(#short, __cancel, #cost);),
            None => hygienic!(let mut __pace = #rt::Pace::new(__cancel, #cost);),
        };
        let mut head = Vec::new();
        if rebinds {
            head.extend(self.bind(&hygienic!(__pace.within(__cancel))));
        }
        // Strips get unrolled, and lanes that meet must be in the same copy of the body.
        let may_meet = facts.meets || facts.opaque && scope.facts.meets_in_closure;
        let is_for = matches!(looped, Expr::ForLoop(_));
        let mut splits = exempts && !may_meet && (is_for || counter.is_some());
        if together.is_some() {
            setup.extend(hygienic!(let mut __pace = #rt::Together::new(__pace);));
            // A range tells whether it has a first iteration, before which the block must meet.
            splits = matches!(looped, Expr::ForLoop(looped) if is_range(&looped.expr));
            if splits {
                setup.extend(hygienic!(if !__is_empty {
                    __pace.start();
                }));
            }
        }
        if let Some(condition) = restarting_condition(looped) {
            *condition = Expr::Verbatim(hygienic!({ __pace.tick(); true } && #condition));
        } else if !splits {
            head.insert(0, parse_hygienic!(__pace.tick();));
        }
        body(looped).stmts.splice(..0, head);
        self.labels += 1;
        let strips = Lifetime::new(&format!("'__strips{}", self.labels), near(keyword(looped)));
        shapes::wrap(looped, |looped| match (looped, counter) {
            (Expr::ForLoop(looped), _) if splits => {
                shapes::strips(looped, copy, &strips, &setup, rt)
            }
            (Expr::While(looped), Some(counter)) if splits => {
                shapes::bounded(looped, copy, &counter, &strips, &setup, rt)
            }
            (looped, _) => hygienic!(#setup #looped),
        });
    }
}
