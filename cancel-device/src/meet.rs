//! What the threads at a barrier or collective do when some are missing.
//!
//! An exited thread releases a barrier, so survivors count heads. A short count may only mean an
//! early return. They then look for a stop, and vote on what they saw so that all act alike.

use crate::stop::Link;
use crate::sys;

impl Link<'_> {
    /// Follows a barrier that counted fewer threads than the block has. All leave, or none does.
    /// It is `ALIGNED` if all lanes of a warp come from the same barrier.
    #[inline(always)]
    pub fn after_short_barrier<const ALIGNED: bool>(self) {
        let may_be_cut = self.block_may_be_cut();
        let votes = match ALIGNED {
            true => sys::barrier_count(may_be_cut),
            false => sys::barrier_count_unaligned(may_be_cut),
        };
        if votes != 0 {
            self.leave();
        }
    }

    /// Follows a ballot from which lanes of `mask` were missing. All leave, or none does.
    #[inline(always)]
    pub fn after_short_ballot(self, mask: u32) {
        // A vote orders no memory, and invariant 3 of `crate::stop` needs the load to follow it.
        sys::fence_block();
        if sys::ballot(mask, self.block_may_be_cut()) != 0 {
            self.leave();
        }
    }

    /// Lets the lanes in `mask` all go on, or all leave. Returns those that have not returned.
    #[inline(always)]
    pub(crate) fn count_lanes(self, mask: u32) -> u32 {
        let lanes = sys::ballot(mask, true);
        if lanes != mask {
            self.after_short_ballot(mask);
        }
        lanes
    }
}
