//! How a thread learns of a stop: from its SM's cache, from the job's words, or from the host.
//!
//! These functions return into a kernel's hot loops, and every register that they use is one that
//! the loop cannot have. So they take few arguments, and leave all that follows a stop to `stop.rs`,
//! whose invariants they cite.

use crate::control::{BlockWords, DeviceWords, HostRecord, LOOK_LASTS, field};
use crate::sys;

/// A clock may be read this long before a load that returns a later time.
pub const CLOCK_SLACK: u32 = 2048;
/// The nanoseconds from one read of the host's signal to the next.
const RELAY_GAP: u32 = 8192;
/// For how many nanoseconds others wait for a warp that is relaying.
const RELAY_HOLD: u32 = 8192;
/// For how many more a diverged warp leaves the relay to those that are converged.
const RELAY_PATIENCE: u32 = 32_768;
/// After so many relays in a row by diverged warps, the next is one that CUDA promises to work.
const MOST_PLAIN_RELAYS: u32 = 0xffff;
/// For how many cycles a block trusts its last poll, under the `block` option.
const BLOCK_LEASE: u32 = 4096;

/// What [`Job::quick_poll`] tells a thread to do.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    /// The job has not stopped, as far as this poll must know.
    GoOn,
    /// It has.
    Leave,
    /// [`Job::ask_and_relay`] will tell.
    Ask,
}

impl Answer {
    #[inline(always)]
    fn leave_if(is_stopped: bool) -> Self {
        if is_stopped { Self::Leave } else { Self::GoOn }
    }
}

/// What a thread needs to poll.
///
/// `device` and `host` are valid for the whole kernel, and so is `block` unless it is null. Every `unsafe` block
/// that says "see `Job`" relies on that.
#[derive(Clone, Copy)]
pub struct Job {
    pub(crate) device: *mut DeviceWords,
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

    /// Tells whether the thread must leave. See [`Self::quick_poll`].
    #[inline(always)]
    pub fn poll(self, is_due: bool, yields: bool) -> bool {
        self.conclude(self.quick_poll(is_due, yields))
    }

    /// As [`Self::poll`], but one warp at a time asks for its whole block.
    #[inline(always)]
    pub fn poll_for_block(self, is_due: bool, yields: bool) -> bool {
        self.conclude(self.quick_poll_for_block(is_due, yields))
    }

    #[inline(always)]
    fn conclude(self, answer: Answer) -> bool {
        answer == Answer::Leave || answer == Answer::Ask && self.ask_out_of_line()
    }

    /// The part of a poll that needs only plain loads. A poll that is not due looks only in the SM's
    /// cache: the bell has rung, perhaps for another job that shares it.
    ///
    /// If it `yields`, lanes that wait for these to leave a loop may go on without them. One of those
    /// could be about to stop the job.
    #[inline(always)]
    pub fn quick_poll(self, is_due: bool, yields: bool) -> Answer {
        self.quick_poll_if(|| is_due, yields)
    }

    /// The same for [`Self::poll_for_block`]. A warp that has asked and leaves tells its SM, so the
    /// others need not hear its answer.
    #[inline(always)]
    pub fn quick_poll_for_block(self, is_due: bool, yields: bool) -> Answer {
        let must_ask = || yields && !sys::is_converged() || self.is_blocks_turn();
        self.quick_poll_if(|| is_due && must_ask(), yields)
    }

    /// A warp that has diverged tries to do without [`Self::ask_and_relay`].
    ///
    /// ptxas takes a load that is not plain for a spin-wait, and starts its function with a YIELD.
    /// Lanes that were waiting for these then run ahead for good, and a loop with uneven inner loops
    /// ends up running lane by lane.
    #[inline(always)]
    fn quick_poll_if(self, must_ask: impl FnOnce() -> bool, yields: bool) -> Answer {
        if sys::injects_stop() || self.sm_has_stop() {
            Answer::Leave
        } else if !must_ask() {
            Answer::GoOn
        } else if yields || sys::is_converged() {
            Answer::Ask
        } else {
            self.ask_with_plain_loads()
        }
    }

    /// Warps that come at once may all find that it is, which only costs time.
    #[inline(always)]
    fn is_blocks_turn(self) -> bool {
        let now = sys::clock();
        // SAFETY: see `Job`.
        let age = now.wrapping_sub(unsafe { sys::load_polled_at(self.block) });
        let is_turn = for_any_lane(age.wrapping_add(CLOCK_SLACK) >= BLOCK_LEASE + CLOCK_SLACK);
        if is_turn {
            // SAFETY: see `Job`.
            unsafe { sys::store_polled_at(self.block, now) };
        }
        is_turn
    }

    /// Reads the SM's cached copy of the job's words. That is exact when a launch begins
    /// (invariant 2), and the doorbell refreshes it. Every poll starts here.
    #[inline(always)]
    pub(crate) fn sm_has_stop(self) -> bool {
        // SAFETY: see `Job`.
        let [rung, replays] = unsafe { sys::load_near_pair(field!(self.device, DeviceWords.rung)) };
        for_any_lane((rung.wrapping_sub(replays) == self.epoch) | self.sm_has_cut())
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

    /// As [`Self::ask_and_relay`], with loads that CUDA does not promise to be current. If they are
    /// stale, the relay looks overdue, and in the end the thread is told to ask.
    #[inline(always)]
    fn ask_with_plain_loads(self) -> Answer {
        let (words, relays) = (
            field!(self.device, DeviceWords.stopped),
            field!(self.device, DeviceWords.plain_relays),
        );
        // SAFETY: see `Job`.
        unsafe {
            sys::refresh(words);
            let (stopped, due) = (
                sys::load_near(words),
                sys::load_near(field!(self.device, DeviceWords.relay_due)),
            );
            let is_stopped = for_any_lane(stopped == self.epoch);
            if is_stopped || !for_any_lane(is_overdue(due, RELAY_PATIENCE)) {
                return Answer::leave_if(is_stopped);
            }
            let count = sys::load_near(relays).wrapping_sub(self.epoch << 16);
            if for_any_lane(count == MOST_PLAIN_RELAYS) {
                return Answer::Ask;
            }
            let count = if count < MOST_PLAIN_RELAYS { count } else { 0 };
            sys::store(relays, (self.epoch << 16) + count + 1);
            sys::store(
                field!(self.device, DeviceWords.relay_due),
                sys::nanos().wrapping_add(RELAY_GAP),
            );
            // It empties the SM's cache.
            sys::fence_device();
            self.show_progress();
            Answer::leave_if(for_any_lane(
                sys::load_near(field!(self.host, HostRecord.signal)) != 0,
            ))
        }
    }

    /// Copies the progress count to where the host reads it.
    #[inline(always)]
    fn show_progress(self) {
        // SAFETY: see `Job`.
        unsafe {
            sys::copy_count(
                field!(self.device, DeviceWords.counters.progress),
                field!(self.host, HostRecord.status.progress),
            )
        };
    }

    /// Reads the job's word, and the host's signal if that is overdue and no other warp is first
    /// (invariant 4).
    ///
    /// Reads of the host's memory take turns, and grow slow when the GPU's memory is busy. So the next
    /// is not due until this one is back, or a queue of them would stall more and more warps.
    #[inline(always)]
    pub fn ask_and_relay(self) -> bool {
        // SAFETY: see `Job`.
        let (stopped, due) = unsafe {
            (
                sys::load(field!(self.device, DeviceWords.stopped)),
                sys::load(field!(self.device, DeviceWords.relay_due)),
            )
        };
        let is_stopped = for_any_lane(stopped == self.epoch);
        if is_stopped || !for_any_lane(is_overdue(due, 0)) {
            return is_stopped;
        }
        let lanes = sys::active_lanes();
        sys::ballot(lanes, lanes & sys::lanes_below() == 0 && self.relay(due)) != 0
    }

    /// The same in a function of its own, which keeps its YIELD from the caller.
    #[inline(always)]
    fn ask_out_of_line(self) -> bool {
        #[inline(never)]
        fn out_of_line(device: *mut DeviceWords, host: *mut HostRecord, epoch: u32) -> u32 {
            let block = core::ptr::null_mut();
            Job {
                device,
                host,
                epoch,
                block,
            }
            .ask_and_relay()
            .into()
        }
        out_of_line(self.device, self.host, self.epoch) != 0
    }

    /// Reads the host's signal, unless another warp has changed `relay_due` from `due`.
    #[inline(always)]
    fn relay(self, due: u32) -> bool {
        let word = field!(self.device, DeviceWords.relay_due);
        // SAFETY: see `Job`.
        unsafe {
            if sys::cas(word, due, sys::nanos().wrapping_add(RELAY_HOLD)) != due {
                return false;
            }
            let tick = sys::ticks();
            let is_signalled = sys::load_host(field!(self.host, HostRecord.signal)) != 0;
            sys::store_host(field!(self.host, HostRecord.tick), tick);
            self.show_progress();
            if !is_signalled {
                sys::store(
                    field!(self.device, DeviceWords.trusted_until),
                    tick.wrapping_add(LOOK_LASTS),
                );
                sys::store(word, sys::nanos().wrapping_add(RELAY_GAP));
                sys::store(field!(self.device, DeviceWords.plain_relays), 0);
            }
            is_signalled
        }
    }
}

/// Lanes that load a word while it changes may get different values. ptxas takes them to be equal, and
/// its code goes wrong if they then branch apart. So they vote first.
#[inline(always)]
pub(crate) fn for_any_lane(holds: bool) -> bool {
    sys::ballot(sys::active_lanes(), holds) != 0
}

/// Whether `due` is more than `patience` ago. Any time but one in the near future is past.
#[inline(always)]
fn is_overdue(due: u32, patience: u32) -> bool {
    let furthest = RELAY_GAP.max(RELAY_HOLD) + 2 * CLOCK_SLACK;
    due.wrapping_add(patience).wrapping_sub(sys::nanos()) > furthest + patience
}
