//! What the threads at a barrier or collective do when some are missing.
//!
//! An exited thread releases a barrier, so survivors count heads. A short count may only mean an
//! early return. They then look for a stop, and vote on what they saw so that all act alike.

use crate::poll::Job;
use crate::sys;

impl Job {
    /// Follows a barrier that counted fewer threads than the block has, and tells all alike whether
    /// they must leave. It is `ALIGNED` if all lanes of a warp come from the same barrier.
    #[inline(always)]
    pub fn after_short_barrier<const ALIGNED: bool>(self) -> bool {
        let may_be_cut = self.block_may_be_cut();
        let votes = match ALIGNED {
            true => sys::barrier_count(may_be_cut),
            false => sys::barrier_count_unaligned(may_be_cut),
        };
        votes != 0
    }

    /// The same for a ballot from which lanes of `mask` were missing.
    #[inline(always)]
    pub fn after_short_ballot(self, mask: u32) -> bool {
        // A vote orders no memory, and invariant 3 of `crate::stop` needs the load to follow it.
        sys::fence_block();
        sys::ballot(mask, self.block_may_be_cut()) != 0
    }
}
