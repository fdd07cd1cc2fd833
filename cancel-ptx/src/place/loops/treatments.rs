//! Tells what became of each loop, for the report.

use super::placer::{Placer, Version};
use crate::analyse::loops::LoopId;
use crate::location::RawPlace;
use crate::report::{Cycle, Entry, Exemption, Treatment};
use crate::verify::ends::unpolled_latches;

impl Placer<'_, '_> {
    pub(super) fn entry(&self, id: LoopId) -> Entry {
        let (original, looped) = (self.values.function, &self.loops[id]);
        // The branch that goes round has the line of the loop itself.
        let mut blocks = self.values.flow.predecessors(looped.latches[0]).to_vec();
        blocks.extend(&looped.blocks);
        let depth = self.loops.around(looped.header).count() - 1;
        (
            RawPlace::of_blocks(original, &blocks),
            Cycle::Loop(depth),
            self.treatment(id),
        )
    }

    fn treatment(&self, id: LoopId) -> Treatment {
        let (original, looped) = (self.values.function, &self.loops[id]);
        let is_untouched = |id| self.weight_if_untouched(id, &Version::default()).is_some();
        let has_poll = |&block| original.routines(block).any(|it| it.polls());
        if original[looped.header].depth.never_polls() {
            // An `#[on_cut]` loop is such a region, with a poll of its own.
            match looped.blocks.iter().any(has_poll) {
                true => Treatment::Polled,
                false => Treatment::Exempt(Exemption::NoPoll),
            }
        } else if unpolled_latches(original, self.loops, id, &self.polls).is_empty() {
            Treatment::Polled
        } else if !self.loops.around(looped.header).any(is_untouched) {
            Treatment::Gated
        } else if self.is_fixed_copy(id) {
            Treatment::Exempt(Exemption::FixedCopy)
        } else {
            let count = &self.counts[&id];
            Treatment::Bounded(count.most + count.extra_iterations())
        }
    }
}
