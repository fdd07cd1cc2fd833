//! How a stop travels: from the host's signal, through one relaying warp, to every thread.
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

use crate::control::{BlockWords, Launch, Pace, field, ledger};
use crate::signature::option;
use crate::{grid, sys};

/// In [`BlockWords::state`]: a thread of the block was cut.
pub const BLOCK_CUT: u32 = 1;

/// A clock may be read this long before a load that returns a later time.
pub const CLOCK_SLACK: u32 = 2048;
/// For how many nanoseconds others wait for a warp that is relaying.
const RELAY_HOLD: u32 = 8192;
/// For how many cycles a block trusts its last poll, under the `block` option.
const BLOCK_LEASE: u32 = 4096;

/// What a thread has found out about its job.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Answer {
    Running,
    /// The host wants a stop, and no thread is known to have left.
    Signalled,
    Stopped,
}

impl Answer {
    /// This answer, or if the job seems to be running, the next.
    #[inline(always)]
    pub fn or_else(self, next: impl FnOnce() -> Self) -> Self {
        if self == Self::Running { next() } else { self }
    }

    #[inline(always)]
    pub fn signalled_if(signalled: bool) -> Self {
        if signalled { Self::Signalled } else { Self::Running }
    }
}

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

    /// The slow path of a gate, whose bell has rung or whose `deadline` has passed. Returns the next
    /// deadline, or `None` if the thread must leave.
    #[inline(always)]
    pub fn gate(self, deadline: u32) -> Option<u32> {
        let now = sys::clock();
        // If not, the bell has rung, perhaps for another job that shares it.
        let is_due = deadline.wrapping_sub(now) > Pace::HORIZON;
        let answer = self.ask_sm().or_else(|| match is_due {
            true => self.ask(),
            false => Answer::Running,
        });
        if self.must_leave(answer) {
            return None;
        }
        // Whole periods on, so that lanes which poll apart keep the same deadlines.
        let period = self.launch.pace.period.max(1);
        let next = now.wrapping_add(period - now.wrapping_sub(deadline) % period);
        Some(if is_due { next } else { deadline })
    }

    /// Polls now, and tells whether the thread must leave.
    #[inline(always)]
    pub fn poll(self) -> bool {
        self.must_leave(self.ask_sm().or_else(|| self.ask()))
    }

    /// Acts on an answer. A thread that is told `true` must leave (invariant 1).
    #[inline(always)]
    pub(crate) fn must_leave(self, answer: Answer) -> bool {
        if answer == Answer::Signalled {
            self.publish();
        }
        answer != Answer::Running
    }

    /// Reads the SM's cached copy of the job's words. That is exact when a launch begins
    /// (invariant 2), and the doorbell refreshes it. Every poll starts here.
    #[inline(always)]
    pub(crate) fn ask_sm(self) -> Answer {
        let is_injected = sys::injects_stop();
        if self.sm_has_cut() {
            return Answer::Stopped;
        }
        Answer::signalled_if(is_injected || self.sm_has_ring())
    }

    #[inline(always)]
    fn sm_has_cut(self) -> bool {
        let launch = self.launch;
        // SAFETY: see `Link`.
        unsafe { sys::load_near(field!(launch.device, DeviceWords.stopped)) == launch.epoch }
    }

    #[inline(always)]
    fn sm_has_ring(self) -> bool {
        let launch = self.launch;
        // SAFETY: see `Link`.
        let (rung, replays) = unsafe {
            (
                sys::load_near(field!(launch.device, DeviceWords.rung)),
                sys::load_near(field!(launch.device, DeviceWords.replays)),
            )
        };
        rung == launch.epoch.wrapping_add(replays)
    }

    /// Asks the job, unless another warp has just done so for the whole block.
    #[inline(always)]
    fn ask(self) -> Answer {
        if self.launch.options & option::BLOCK != 0 && !self.block.is_null() {
            let state = field!(self.block, BlockWords.state);
            // SAFETY: see `Link`.
            let seen = unsafe { sys::load_block(state) };
            if seen == BLOCK_CUT {
                return Answer::Stopped;
            }
            // Dated back, so that it is not in the future of a warp that has just read the clock.
            let stamp = sys::clock().wrapping_sub(CLOCK_SLACK) & !BLOCK_CUT;
            let is_recent = stamp.wrapping_sub(seen).wrapping_add(CLOCK_SLACK) < BLOCK_LEASE;
            // SAFETY: see `Link`.
            if is_recent || !once_per_warp(|| unsafe { sys::cas_block(state, seen, stamp) } == seen)
            {
                return Answer::Running;
            }
        }
        self.ask_without_yield().unwrap_or_else(|| self.ask_job())
    }

    /// The job's answer for a warp that has diverged, if it can be had with plain loads.
    ///
    /// ptxas takes any other load for a spin-wait, and puts a YIELD before it. Lanes that were
    /// waiting for these then run ahead for good, and a loop with uneven inner loops ends up running
    /// lane by lane. If the loads are stale, the relay looks overdue, and the answer is `None`.
    #[inline(always)]
    fn ask_without_yield(self) -> Option<Answer> {
        if sys::is_converged() {
            return None;
        }
        let launch = self.launch;
        let word = field!(launch.device, DeviceWords.relay_due);
        // SAFETY: see `Link`.
        let due = unsafe {
            if is_first_active_lane() {
                // It changes nothing, and drops the words from the SM's cache.
                sys::or(word, 0);
            }
            sys::load_near(word)
        };
        if self.sm_has_cut() {
            return Some(Answer::Stopped);
        }
        // Warps that are converged get this long to relay.
        let patience = launch.pace.relay_gap_ns * 8;
        let is_overdue = self.is_overdue(due, sys::nanos(), patience);
        (!is_overdue).then_some(Answer::Running)
    }

    /// Reads the job's word, and relays the host's signal if that is overdue.
    #[inline(always)]
    pub(crate) fn ask_job(self) -> Answer {
        let launch = self.launch;
        // SAFETY: see `Link`.
        let [stopped, due] = unsafe { sys::load_pair(field!(launch.device, DeviceWords.stopped)) };
        let now = sys::nanos();
        if stopped == launch.epoch {
            return Answer::Stopped;
        }
        Answer::signalled_if(self.is_overdue(due, now, 0) && once_per_warp(|| self.relay(due, now)))
    }

    /// Whether `due` is more than `patience` ago. Any time but one in the near future is past.
    #[inline(always)]
    fn is_overdue(self, due: u32, now: u32, patience: u32) -> bool {
        let furthest = self.launch.pace.relay_gap_ns + RELAY_HOLD + 2 * CLOCK_SLACK;
        due.wrapping_add(patience).wrapping_sub(now) > furthest + patience
    }

    /// Reads the host's signal, unless another warp is first (invariant 4).
    ///
    /// Such reads take turns, and grow slow when the GPU's memory is busy. So the next is not due
    /// until this one is back, or a queue of them would stall more and more warps.
    #[inline(always)]
    fn relay(self, due: u32, now: u32) -> bool {
        let (device, host) = (self.launch.device, self.launch.host);
        let word = field!(device, DeviceWords.relay_due);
        // SAFETY: see `Link`.
        unsafe {
            if sys::cas(word, due, now.wrapping_add(RELAY_HOLD)) != due {
                return false;
            }
            let signal = sys::load_host(field!(host, HostRecord.signal));
            if self.launch.reports_progress != 0 {
                let count = field!(device, DeviceWords.progress);
                sys::copy_count(count, field!(host, HostRecord.status.progress));
            }
            if signal == 0 {
                let next = sys::nanos().wrapping_add(self.launch.pace.relay_gap_ns);
                sys::store(word, next);
            }
            signal != 0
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
            if is_first_active_lane() && self.claim(field!(launch.device, DeviceWords.cut_claim)) {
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

    /// Makes a stop that this thread has seen visible to its block (invariant 3), and to the SM's
    /// later blocks.
    #[inline(always)]
    pub(crate) fn tell_block(self) {
        let launch = self.launch;
        // SAFETY: see `Link`.
        unsafe {
            // A store replaces the SM's copy. It takes turns with every other SM's, so only a stale
            // copy is replaced.
            if !self.sm_has_cut() {
                sys::store(field!(launch.device, DeviceWords.stopped), launch.epoch);
            }
            if !self.block.is_null() {
                sys::fence_block();
                sys::store_block(field!(self.block, BlockWords.state), BLOCK_CUT);
            }
        }
        // Invariant 3: all this comes before the exit that releases the block's barrier. The fence
        // also passes on another thread's store that this one has seen.
        sys::fence_block();
    }

    /// Whether a thread that is missing from this block may have been cut (invariant 3). With
    /// [`BlockWords`] the answer is exact. Without, a stop elsewhere in the job may count too.
    #[inline(always)]
    pub(crate) fn block_may_be_cut(self) -> bool {
        if self.block.is_null() {
            return self.sm_has_cut();
        }
        // SAFETY: see `Link`.
        unsafe { sys::load_block(field!(self.block, BlockWords.state)) == BLOCK_CUT }
    }

    /// Leaves a kernel that this thread has started (invariant 5).
    #[inline(always)]
    pub fn leave(self) -> ! {
        self.tell_block();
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

#[inline(always)]
fn is_first_active_lane() -> bool {
    sys::active_lanes() & sys::lanes_below() == 0
}

/// Asks on one of the lanes that are here together, and gives them all the answer.
#[inline(always)]
fn once_per_warp(ask: impl FnOnce() -> bool) -> bool {
    let here = sys::active_lanes();
    let answer = here & sys::lanes_below() == 0 && ask();
    sys::ballot(here, answer) != 0
}
