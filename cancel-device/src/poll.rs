//! How a thread learns of a stop: from its SM's cache, from the job's words, or from the host.
//!
//! These functions return into a kernel's hot loops, and every register that they use is one that
//! the loop cannot have. So they take few arguments, and leave all that follows a stop to `stop.rs`,
//! whose invariants they cite.

use crate::control::{BlockWords, DeviceWords, HostRecord, field};
use crate::sys;

/// A clock may be read this long before a load that returns a later time.
pub const CLOCK_SLACK: u32 = 2048;
/// The nanoseconds from one read of the host's signal to the next.
const RELAY_GAP: u32 = 8192;
/// For how many nanoseconds others wait for a warp that is relaying.
const RELAY_HOLD: u32 = 8192;
/// For how many more a diverged warp leaves the relay to those that are converged.
const RELAY_PATIENCE: u32 = 131_072;
/// For how many cycles a block trusts its last poll, under the `block` option.
const BLOCK_LEASE: u32 = 4096;

/// What a thread needs to poll.
///
/// `device` and `host` are valid for the whole kernel, and so is `block` unless it is null. Every `unsafe` block
/// that says "see `Job`" relies on that.
#[derive(Clone, Copy)]
pub struct Job {
    device: *mut DeviceWords,
    host: *mut HostRecord,
    epoch: u32,
    pub(crate) block: *mut BlockWords,
}

impl Job {
    /// # Safety
    /// They must be the running kernel's, and `block` null or the running block's.
    #[inline(always)]
    pub unsafe fn new(
        device: *mut DeviceWords,
        host: *mut HostRecord,
        epoch: u32,
        block: *mut BlockWords,
    ) -> Self {
        Self {
            device,
            host,
            epoch,
            block,
        }
    }

    /// Tells whether the thread must leave. A poll that is not due looks only in the SM's cache: the
    /// bell has rung, perhaps for another job that shares it.
    #[inline(always)]
    pub fn poll(self, is_due: bool) -> bool {
        self.sm_has_stop() || is_due && self.ask()
    }

    /// As [`Self::poll`], but one warp at a time asks for its whole block, which has its words.
    #[inline(always)]
    pub fn poll_for_block(self, is_due: bool) -> bool {
        // A warp that has asked and leaves tells its SM, so the others need not hear its answer.
        self.sm_has_stop() || is_due && self.is_blocks_turn() && self.ask()
    }

    /// Warps that come at once may all find that it is, which only costs time.
    #[inline(always)]
    fn is_blocks_turn(self) -> bool {
        let (word, now) = (field!(self.block, BlockWords.polled_at), sys::clock());
        // SAFETY: see `Job`.
        let age = now.wrapping_sub(unsafe { sys::load_plain(word) });
        let is_turn = age.wrapping_add(CLOCK_SLACK) >= BLOCK_LEASE + CLOCK_SLACK;
        if is_turn {
            // SAFETY: see `Job`.
            unsafe { sys::store_plain(word, now) };
        }
        is_turn
    }

    /// Reads the SM's cached copy of the job's words. That is exact when a launch begins
    /// (invariant 2), and the doorbell refreshes it. Every poll starts here.
    #[inline(always)]
    fn sm_has_stop(self) -> bool {
        let is_injected = sys::injects_stop();
        // SAFETY: see `Job`.
        let [rung, replays] = unsafe { sys::load_near_pair(field!(self.device, DeviceWords.rung)) };
        is_injected | (rung.wrapping_sub(replays) == self.epoch) | self.sm_has_cut()
    }

    #[inline(always)]
    pub(crate) fn sm_has_cut(self) -> bool {
        // SAFETY: see `Job`.
        unsafe { sys::load_near(field!(self.device, DeviceWords.stopped)) == self.epoch }
    }

    /// Whether a thread that is missing from this block may have been cut (invariant 3). With
    /// [`BlockWords`] the answer is exact. Without, a stop elsewhere in the job may count too.
    #[inline(always)]
    pub(crate) fn block_may_be_cut(self) -> bool {
        if self.block.is_null() {
            return self.sm_has_cut();
        }
        // SAFETY: see `Job`.
        unsafe { sys::load_block(field!(self.block, BlockWords.cut)) != 0 }
    }

    /// Asks the job. A warp that has diverged first tries to do without [`Self::ask_and_relay`].
    ///
    /// ptxas takes a load that is not plain for a spin-wait, and starts its function with a YIELD.
    /// Lanes that were waiting for these then run ahead for good, and a loop with uneven inner loops
    /// ends up running lane by lane. If the plain loads are stale, the relay looks overdue.
    #[inline(always)]
    fn ask(self) -> bool {
        if !sys::is_converged() {
            // SAFETY: see `Job`.
            let [stopped, due] = unsafe {
                let words = field!(self.device, DeviceWords.stopped);
                if sys::active_lanes() & sys::lanes_below() == 0 {
                    // It changes nothing, and drops the words from the SM's cache.
                    sys::or(words, 0);
                }
                sys::load_near_pair(words)
            };
            if stopped == self.epoch || !is_overdue(due, RELAY_PATIENCE) {
                return stopped == self.epoch;
            }
        }
        self.ask_and_relay()
    }

    /// Reads the job's word, and the host's signal if that is overdue and no other warp is first
    /// (invariant 4).
    ///
    /// Reads of the host's memory take turns, and grow slow when the GPU's memory is busy. So the next
    /// is not due until this one is back, or a queue of them would stall more and more warps.
    #[inline(always)]
    fn ask_and_relay(self) -> bool {
        #[inline(never)]
        fn out_of_line(device: *mut DeviceWords, host: *mut HostRecord, epoch: u32) -> u32 {
            // SAFETY: see `Job`.
            let [stopped, due] = unsafe { sys::load_pair(field!(device, DeviceWords.stopped)) };
            if stopped == epoch || !is_overdue(due, 0) {
                return (stopped == epoch).into();
            }
            let lanes = sys::active_lanes();
            // SAFETY: see `Job`.
            let is_signalled =
                lanes & sys::lanes_below() == 0 && unsafe { relay(device, host, due) };
            sys::ballot(lanes, is_signalled)
        }
        out_of_line(self.device, self.host, self.epoch) != 0
    }
}

/// Whether `due` is more than `patience` ago. Any time but one in the near future is past.
#[inline(always)]
fn is_overdue(due: u32, patience: u32) -> bool {
    let furthest = RELAY_GAP.max(RELAY_HOLD) + 2 * CLOCK_SLACK;
    due.wrapping_add(patience).wrapping_sub(sys::nanos()) > furthest + patience
}

/// # Safety
/// `device` and `host` must be the running job's.
#[inline(always)]
unsafe fn relay(device: *mut DeviceWords, host: *mut HostRecord, due: u32) -> bool {
    let word = field!(device, DeviceWords.relay_due);
    // SAFETY: the caller's promise.
    unsafe {
        if sys::cas(word, due, sys::nanos().wrapping_add(RELAY_HOLD)) != due {
            return false;
        }
        let is_signalled = sys::load_host(field!(host, HostRecord.signal)) != 0;
        sys::copy_count(
            field!(device, DeviceWords.progress),
            field!(host, HostRecord.status.progress),
        );
        if !is_signalled {
            sys::store(word, sys::nanos().wrapping_add(RELAY_GAP));
        }
        is_signalled
    }
}
