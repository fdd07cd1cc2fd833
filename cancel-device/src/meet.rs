//! Barriers and warp collectives that notice a cut thread.
//!
//! An exited thread releases a barrier, so survivors count heads. A short count may only mean an
//! early return; they then look for a stop, and vote on what they saw so that all act alike.

use crate::handle::Cancel;
use crate::signature::mark;
use crate::{grid, sys};

#[doc(hidden)]
impl<R> Cancel<R> {
    /// A barrier that the whole block passes, or leaves at.
    #[inline(always)]
    pub fn meet_block(self) {
        if self.block_must_leave(false) {
            self.link.leave();
        }
        sys::mark::<{ mark::BLOCK_WHOLE }>();
    }

    /// Stands in for `sync_threads`. `settled` says that no thread can have been cut since the
    /// block last met; it is the same for all threads, as the two kinds of barrier do not mix.
    #[inline(always)]
    pub fn sync_threads(self, settled: bool) {
        if settled {
            sys::barrier_settled();
        } else {
            self.meet_block();
        }
    }

    /// Lets the lanes in `mask` all go on, or all leave.
    #[inline(always)]
    pub fn meet_lanes(self, mask: u32) {
        if self.lanes_must_leave(mask, false) {
            self.link.leave();
        }
        sys::mark::<{ mark::WARP_WHOLE }>();
    }

    /// Follows a collective whose lanes met under a mask that vouches for no other collective.
    #[inline(always)]
    pub fn part<T>(self, result: T) -> T {
        sys::mark::<{ mark::BROKEN }>();
        result
    }

    /// A barrier that tells all threads alike whether one was cut, or is `stopped` now.
    #[inline(always)]
    pub fn block_must_leave(self, stopped: bool) -> bool {
        sys::barrier_count(!stopped) != grid::block_size() && self.block_was_cut(stopped)
    }

    /// The second barrier, after one that came up short.
    #[inline(always)]
    pub(crate) fn block_was_cut(self, stopped: bool) -> bool {
        sys::rarely();
        // No branch on `stopped`: one on both sides of a barrier lets jump threading copy the barrier.
        sys::barrier_count(stopped | self.link.block_was_told()) != 0
    }

    /// As [`Self::block_must_leave`], for the lanes in `mask`.
    #[inline(always)]
    pub fn lanes_must_leave(self, mask: u32, stopped: bool) -> bool {
        sys::ballot(mask, !stopped) != mask && {
            sys::rarely();
            // A vote orders no memory, and invariant 3 of `crate::stop` needs the load to follow it.
            sys::fence_block();
            sys::ballot(mask, stopped || self.link.block_was_told()) != 0
        }
    }
}
