//! How a thread leaves, and how the others learn of it.
//!
//! # Invariants
//!
//! 1. `stopped` is only ever set, and only by a thread that is about to leave. So it is set if
//!    and only if a thread is cut.
//! 2. One of the threads that set it also sets `cut` in the host's record. The end of the kernel
//!    makes both visible to the host and to every launch ordered after it, cached loads included.
//! 3. Before a thread exits, the stop is visible to a near load by any thread of its block. That
//!    is how survivors tell a cut thread from one that returned.
//! 4. While any thread polls, the host's signal is read again soon after `relay_due`.
//!    No particular warp has that duty, since any may have returned.
//! 5. A cut thread never waits: its warp may be in a shuffle.
//! 6. No thread starts unless the host's signal was seen to be clear within the last `LOOK_LASTS`
//!    ticks. So a launch whose turn comes that long after a cancel touches nothing of the user's.

use crate::control::{BlockWords, Launch, field, ledger};
use crate::poll::{Job, for_any_lane};
use crate::{grid, sys};

pub(crate) const NO_JOB: &str = "a `Cancel` was used outside a cancellable kernel";

/// A thread's connection to its job.
///
/// The launch's pointers are valid for the whole kernel, and so is `block` unless it is null. Every
/// `unsafe` block that says "see `Link`" relies on that.
#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub(crate) launch: &'a Launch,
    pub(crate) block: *mut BlockWords,
}

impl<'a> Link<'a> {
    /// # Safety
    /// `launch` must be the running kernel's, and `block` null or the running block's.
    #[inline(always)]
    pub unsafe fn new(launch: &'a Launch, block: *mut BlockWords) -> Self {
        Self { launch, block }
    }

    /// The part of it that a poll needs.
    #[inline(always)]
    pub fn job(self) -> Job {
        // SAFETY: see `Link`.
        unsafe {
            Job::new(
                self.launch.device,
                self.launch.host,
                self.launch.epoch,
                self.block,
            )
        }
    }

    /// Stops the job (invariant 2).
    #[inline(always)]
    pub(crate) fn publish(self) {
        let launch = self.launch;
        // SAFETY: see `Link`.
        unsafe {
            sys::store(field!(launch.device, DeviceWords.stopped), launch.epoch);
            // After a ring every SM comes here, and stores to the host are slow.
            let is_first_lane = sys::active_lanes() & sys::lanes_below() == 0;
            if is_first_lane && self.claim(field!(launch.device, DeviceWords.cut_claim)) {
                sys::store_host(field!(launch.host, HostRecord.status.cut), 1);
            }
        }
    }

    /// Whether this thread is the job's first to claim `word`, one of its [`DeviceWords`].
    ///
    /// [`DeviceWords`]: crate::control::DeviceWords
    #[inline(always)]
    pub(crate) fn claim(self, word: *mut u32) -> bool {
        let epoch = self.launch.epoch;
        // SAFETY: see `Link`. The load spares the word a storm of swaps when all threads come at once.
        unsafe { sys::load_near(word) != epoch && sys::swap(word, epoch) != epoch }
    }

    /// Makes a stop that this thread has learnt of visible to the job, to its block (invariant 3),
    /// and to the SM's later blocks.
    #[inline(always)]
    pub(crate) fn tell_others(self) {
        // A store replaces the SM's copy. It takes turns with every other SM's, so only a stale copy
        // is replaced.
        if for_any_lane(!self.job().sm_has_cut()) {
            self.publish();
        }
        // Invariant 3: this comes before the exit that releases the block's barrier. The fence also
        // passes on another thread's store that this one has seen.
        sys::fence_block();
        if !self.block.is_null() {
            // SAFETY: see `Link`.
            unsafe { sys::store_block(field!(self.block, BlockWords.cut), 1) };
            sys::fence_block();
        }
    }

    /// Leaves a kernel that this thread has started (invariant 5).
    #[inline(always)]
    pub fn leave(self) -> ! {
        self.tell_others();
        self.note_cut();
        sys::exit()
    }

    #[inline(always)]
    pub(crate) fn note_cut(self) {
        if let Some((word, shift)) = self.ledger_byte() {
            // SAFETY: the host gives the ledger a byte for each block, in whole words.
            unsafe { sys::or(word, u32::from(ledger::CUT) << shift) };
        }
    }

    /// The word that holds this block's byte of the ledger, and the byte's place in it.
    #[inline(always)]
    pub(crate) fn ledger_byte(self) -> Option<(*mut u32, u32)> {
        let ledger = self.launch.ledger;
        (!ledger.is_null()).then(|| {
            let block = grid::block_number();
            let word = ledger.wrapping_add(block as usize & !3).cast();
            (word, (block & 3) * 8)
        })
    }
}
