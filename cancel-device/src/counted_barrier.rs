//! Barriers with a thread count, such as `bar.sync 1, 64`, in shared memory.
//!
//! An exit does not release the hardware's, and its waiters cannot give up. These can: a waiting
//! warp takes its arrival back and leaves once any thread of its block was cut.

use crate::control::field;
use crate::poll::Job;
use crate::sys;

/// A barrier's word counts its phases in the bits from this one up, and its arrivals below.
const PHASE: u32 = 1 << 12;
/// As in the hardware, a warp counts as this many threads whatever has become of its lanes.
const WARP: u32 = 32;

impl Job {
    /// Arrives at barrier `id`, which `count` threads complete, and `waits` for that or not. Tells
    /// whether the warp must leave. The block must have all its [`BlockWords`](crate::control::BlockWords).
    #[inline(always)]
    pub fn counted_barrier(self, id: u32, count: u32, waits: bool) -> bool {
        let lanes = sys::ballot(u32::MAX, true);
        if lanes != u32::MAX && self.after_short_ballot(u32::MAX) {
            return true;
        }
        let barriers: *mut u32 = field!(self.block, BlockWords.barriers);
        let word = barriers.wrapping_add(id as usize % 16);
        // The first lane acts for all, so their accesses are ordered around its own.
        sys::sync_warp(lanes);
        let mut gave_up = false;
        if lanes & sys::lanes_below() == 0 {
            sys::fence_block();
            let phase = arrive(word, count);
            gave_up = waits && !self.wait(word, phase);
            sys::fence_block();
        }
        sys::sync_warp(lanes);
        sys::ballot(lanes, gave_up) != 0
    }

    /// Tells whether `phase` was completed. If not, it never will be with this warp's arrival.
    #[inline(always)]
    fn wait(self, word: *mut u32, phase: u32) -> bool {
        loop {
            // SAFETY: see `Job`.
            let seen = unsafe { sys::load_block(word) };
            if seen / PHASE != phase {
                return true;
            }
            // SAFETY: see `Job`.
            if self.block_may_be_cut() && unsafe { sys::cas_block(word, seen, seen - WARP) } == seen
            {
                return false;
            }
            sys::give_way();
        }
    }
}

/// Returns the phase in which the warp arrived.
#[inline(always)]
fn arrive(word: *mut u32, count: u32) -> u32 {
    // SAFETY: see `Job`.
    let mut seen = unsafe { sys::load_block(word) };
    loop {
        let next = match seen % PHASE + WARP >= count {
            true => (seen / PHASE * PHASE).wrapping_add(PHASE),
            false => seen + WARP,
        };
        // SAFETY: see `Job`.
        match unsafe { sys::cas_block(word, seen, next) } {
            before if before == seen => return seen / PHASE,
            before => seen = before,
        }
    }
}
