//! Loops that save something when they are cut.

use syn::{Attribute, Expr};

use super::loops::body;
use super::{Rewriter, shapes};
use crate::analysis::{Facts, is_barrier};
use crate::names::{hygienic, parse_hygienic};
use crate::options::OnCut;

impl Rewriter<'_> {
    /// The loop polls at the top of its body and nowhere within, so the user's code sees the state
    /// between two iterations.
    pub(super) fn on_cut(&mut self, looped: &mut Expr, attr: &Attribute, facts: Facts) {
        let OnCut { whole_block, code } = match attr.parse_args() {
            Ok(on_cut) => on_cut,
            Err(error) => {
                self.findings.errors.push(error);
                return self.unpolled(looped);
            }
        };
        let always_meets = body(looped).stmts.iter().any(is_barrier) && !facts.continues;
        let whole_block = whole_block.or((always_meets || !facts.meets).then_some(always_meets));
        let saves = self.scope.facts_of(&code);
        let misuse = if self.place.muted && !self.place.saving {
            Some("this loop is never cut, so its `#[on_cut]` would never run: remove it")
        } else if saves.meets && !saves.lends {
            Some(
                "other threads may have left when this code runs: remove its barrier or collective",
            )
        } else if whole_block.is_none() {
            Some(
                "threads may meet in this loop, so say who is cut together: `#[on_cut(block => ..)]` \
                 if the whole block starts each iteration, else `#[on_cut(thread => ..)]`",
            )
        } else if whole_block == Some(true) && !self.is_kernel {
            Some(
                "a whole block can save together only in the kernel's own body: move this loop there",
            )
        } else {
            None
        };
        if let Some(message) = misuse {
            self.error(attr, message);
        }

        self.within(
            |place| {
                place.saving |= !place.muted;
                (place.muted, place.rebound) = (true, true);
            },
            |this| this.interior(looped, true),
        );
        let mut must_leave = hygienic!(__pace.tick_must_leave());
        if whole_block == Some(true) {
            // Only the block's own word tells its cut threads from a stop elsewhere in the job.
            self.findings.needs_block = true;
            must_leave = hygienic!(__cancel.block_must_leave(#must_leave));
        }
        self.findings.polls = true;
        let mut head = self.bind(&hygienic!(__cancel.muted()));
        head.push(parse_hygienic!(if #must_leave { __cancel.leave_after(|| { #(#code)*; }) }));
        body(looped).stmts.splice(..0, head);
        let (rt, cost) = (self.rt, self.cost(facts));
        // An `#[on_cut]` loop within another still polls, though the handle there is muted.
        shapes::wrap(
            looped,
            |looped| hygienic!(let mut __pace = #rt::Pace::new(__cancel_by_hand, #cost); #looped),
        );
    }
}
