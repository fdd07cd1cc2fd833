//! The polls and the poll-free regions that a user asks for by name.

use crate::{hooks, sys};

/// While this lives, nothing that the thread runs polls.
pub struct NoPoll(());

impl NoPoll {
    /// The region starts here.
    #[inline(always)]
    pub fn begin() -> Self {
        hooks::keep_stores();
        hooks::begin_no_poll();
        Self(())
    }
}

impl Drop for NoPoll {
    #[inline(always)]
    fn drop(&mut self) {
        hooks::keep_stores();
        hooks::end_no_poll();
    }
}

/// Leaves if the job has stopped, unless the thread is within more than `DEPTH` poll-free regions.
/// If `EVERY` is not zero, only one in so many calls polls.
#[inline(always)]
pub fn poll<const DEPTH: u32, const EVERY: u32>() {
    if hooks::must_leave::<DEPTH, EVERY>() {
        hooks::leave();
    }
}

/// Checks the `N` of `every = N`.
pub const fn every(n: u32) -> u32 {
    assert!(
        n > 0,
        "`every` is a count of iterations: give a number from 1 up"
    );
    n
}

/// What `meet!(lanes = mask)` does.
#[inline(always)]
pub fn meet_lanes(mask: u32) {
    hooks::before_collective(mask);
    sys::sync_warp(mask);
}

/// A running `#[on_cut]` loop, in which nothing polls but its head.
pub struct OnCut {
    history: hooks::LoopHistory,
    _no_poll: NoPoll,
}

impl OnCut {
    /// The loop is about to start.
    #[inline(always)]
    pub fn begin() -> Self {
        Self {
            _no_poll: NoPoll::begin(),
            history: hooks::LoopHistory::new(),
        }
    }

    /// The loop's head: as [`poll`], but it runs `save` before it leaves. `CUT_BY` is a
    /// [`CutBy`](crate::options::CutBy).
    #[inline(always)]
    pub fn head<const DEPTH: u32, const EVERY: u32, const CUT_BY: u32>(
        &mut self,
        save: impl FnOnce(),
    ) {
        if self.history.must_save::<DEPTH, EVERY, CUT_BY>() {
            hooks::note_saving();
            save();
            hooks::leave();
        }
    }
}
