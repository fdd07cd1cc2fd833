//! How a stop travels: from the host's signal, through one relaying warp, to every thread.
//!
//! # Invariants
//!
//! 1. `stopped` is only ever set, and only by a thread that is about to leave. So it is set if
//!    and only if a thread is cut.
//! 2. The first thread to set it also sets `cut` in the host's record. The end of the kernel makes
//!    both visible to the host and to every launch ordered after it, cached loads included.
//! 3. Before a thread exits, the stop is visible to a near load by any thread of its block. That
//!    is how survivors tell a cut thread from one that returned.
//! 4. While any thread polls, the host's signal is read again soon after `relay_due`.
//!    No particular warp has that duty, since any may have returned.
//! 5. A cut thread never waits: its warp may be in a shuffle.

use crate::control::{DeviceWords, HostRecord, Launch, SM_STAMPS, Timing, field, ledger};
use crate::signature::mark;
use crate::{grid, sys};

/// In the block's word: a thread of the block has left. Times in that word are even.
const BLOCK_STOPPED: u32 = 1;

/// A thread's connection to its job.
///
/// Its pointers are valid for the whole kernel, which is what every `unsafe` block here relies on.
/// They are null only in [`Link::NONE`], which never polls and is checked for elsewhere.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub launch: Launch,
    /// A word of shared memory, in kernels whose blocks act as one; else null.
    pub block: *mut u32,
    /// The thread is within a polled loop.
    pub is_inner: bool,
}

impl Link {
    pub const NONE: Self = Self {
        launch: Launch::NONE,
        block: core::ptr::null_mut(),
        is_inner: false,
    };

    #[inline(always)]
    pub fn has_job(&self) -> bool {
        !self.launch.device.is_null()
    }

    /// Polls. A thread that is told `true` must leave (invariant 1). `now` is the SM's clock.
    #[inline(always)]
    pub fn poll(&self, now: u32) -> bool {
        sys::mark::<{ mark::POLL }>();
        if self.injected() {
            return true;
        }
        if !self.block.is_null() {
            return self.poll_block(now);
        }
        // When the cache thrashes, a new stamp is slow to show. So at first only one poll in eight refreshes.
        let lease = self.launch.timing.lease;
        let may_refresh = |age: u32| age / 2 >= lease || now & 0x70 == 0;
        let cached = (lease != 0).then(|| self.ask_sm(now, may_refresh));
        cached.flatten().unwrap_or_else(|| {
            if self.is_inner {
                self.poll_job_out_of_line()
            } else {
                self.poll_job()
            }
        })
    }

    /// The SM's cached copy of the stop, which is exact when a launch begins (invariant 2).
    ///
    /// One word of the L2 cache cannot serve every warp of a GPU. So once the copy is old, only the
    /// first warp that comes and `may_refresh` at that age gets `None`, and must ask the job on the SM's behalf.
    #[inline(always)]
    pub fn ask_sm(&self, now: u32, may_refresh: impl FnOnce(u32) -> bool) -> Option<bool> {
        let launch = &self.launch;
        let stamps: *mut u32 = field!(launch.device, DeviceWords.refreshed_at);
        let stamp = stamps.wrapping_add(sys::sm() as usize % SM_STAMPS);
        // SAFETY: see `Link`.
        let (stopped, refreshed_at) =
            unsafe { (sys::load_near(launch.device.cast()), sys::load_near(stamp)) };
        let age = now.wrapping_sub(refreshed_at);
        if (stopped != launch.epoch) & (age < launch.timing.lease) {
            return Some(false);
        }
        sys::rarely();
        if stopped == launch.epoch || !may_refresh(age) {
            return Some(stopped == launch.epoch);
        }
        // SAFETY: see `Link`.
        unsafe { sys::store_near(stamp, now.wrapping_sub(Timing::BACKDATE)) };
        None
    }

    /// Whether the CPU executor stops this thread here.
    #[inline(always)]
    pub fn injected(&self) -> bool {
        sys::injects_stop() && self.publish()
    }

    /// Reads the job's word, and relays the host's signal if that is overdue.
    #[inline(always)]
    pub fn poll_job(&self) -> bool {
        self.poll_then(|| self.publish())
    }

    /// As [`Self::poll_job`], for a loop within a loop. ptxas takes a loop with a volatile load for
    /// a spin-wait, and lets lanes that are done with it run ahead of their warp. Uneven inner loops
    /// would soon split a warp into single lanes. The call costs a few registers, except at a
    /// kernel's entry, where it keeps the code small.
    #[inline(always)]
    pub fn poll_job_out_of_line(&self) -> bool {
        #[inline(never)]
        fn poll(
            device: *mut DeviceWords,
            host: *mut HostRecord,
            epoch: u32,
            relay_ahead: u32,
            reports_progress: u32,
        ) -> bool {
            let timing = Timing {
                relay_ahead,
                ..Launch::NONE.timing
            };
            let launch = Launch {
                device,
                host,
                epoch,
                timing,
                reports_progress,
                ..Launch::NONE
            };
            Link {
                launch,
                ..Link::NONE
            }
            .poll_job()
        }
        let launch = &self.launch;
        poll(
            launch.device,
            launch.host,
            launch.epoch,
            launch.timing.relay_ahead,
            launch.reports_progress,
        )
    }

    /// As [`Self::poll_job`], with `signalled` run by the thread that finds the host's signal.
    #[inline(always)]
    pub fn poll_then(&self, signalled: impl FnOnce() -> bool) -> bool {
        let launch = &self.launch;
        // SAFETY: see `Link`.
        let [stopped, due] = unsafe { sys::load_pair(launch.device.cast()) };
        let now = sys::nanos();
        if stopped == launch.epoch {
            return true;
        }
        // Any time but one in the near future is past. The clock may have been read before the load.
        if due.wrapping_sub(now) <= launch.timing.relay_ahead {
            return false;
        }
        sys::rarely();
        once_per_warp(|| self.relay(due, now) && signalled())
    }

    /// Reads the host's signal, unless another warp is first (invariant 4).
    ///
    /// Such reads take turns, and grow slow when the GPU's memory is busy. So the next is not due
    /// until this one is back, or a queue of them would stall more and more warps.
    #[inline(always)]
    fn relay(&self, due: u32, now: u32) -> bool {
        let (device, host) = (self.launch.device, self.launch.host);
        let word = field!(device, DeviceWords.relay_due);
        // SAFETY: see `Link`.
        unsafe {
            if sys::cas(word, due, now.wrapping_add(Timing::RELAY_HOLD)) != due {
                return false;
            }
            let signal = sys::load_host(field!(host, HostRecord.signal));
            if self.launch.reports_progress != 0 {
                let count = field!(device, DeviceWords.progress);
                sys::copy_count(count, field!(host, HostRecord.status.progress));
            }
            if signal != 0 {
                return true;
            }
            let gap = self.launch.timing.relay_ahead - Timing::RELAY_MARGIN;
            sys::store(word, sys::nanos().wrapping_add(gap));
            false
        }
    }

    /// Reads the block's word. Whichever warp finds it old asks the job on the block's behalf.
    #[inline(always)]
    fn poll_block(&self, now: u32) -> bool {
        // SAFETY: see `Link`.
        let seen = unsafe { sys::load_block(self.block) };
        let stamp = now.wrapping_sub(Timing::BACKDATE) & !BLOCK_STOPPED;
        seen == BLOCK_STOPPED
            || now.wrapping_sub(seen) >= self.launch.timing.lease
                && once_per_warp(|| {
                    // SAFETY: see `Link`.
                    let won = unsafe { sys::cas_block(self.block, seen, stamp) == seen };
                    won && self.poll_job()
                })
    }

    /// Stops the job (invariant 2). Returns `true`, as a poll that ends here does.
    #[inline(always)]
    pub fn publish(&self) -> bool {
        let launch = &self.launch;
        // SAFETY: see `Link`.
        unsafe {
            sys::store(field!(launch.device, DeviceWords.stopped), launch.epoch);
            sys::store_host(field!(launch.host, HostRecord.status.cut), 1);
        }
        true
    }

    /// Replaces the SM's cached copy of a stop that is set, by storing it again. Such stores take
    /// turns with every other SM's, so only a stale copy is replaced.
    #[inline(always)]
    pub fn tell_sm(&self) {
        let (stopped, epoch) = (self.launch.device.cast(), self.launch.epoch);
        // SAFETY: see `Link`.
        unsafe {
            if sys::load_near(stopped) != epoch {
                sys::store(stopped, epoch);
                // Invariant 3: the store comes before the exit that releases the block's barrier.
                sys::fence_block();
            }
        }
    }

    /// Makes a stop that this thread has seen visible to its block (invariant 3).
    #[inline(always)]
    fn tell_block(&self) {
        self.tell_sm();
        if !self.block.is_null() {
            // SAFETY: see `Link`.
            unsafe { sys::store_block(self.block, BLOCK_STOPPED) };
        }
        // Invariant 3, as above. It also passes on another thread's store that this one has seen.
        sys::fence_block();
    }

    /// Whether a thread that is missing from this block may have been cut (invariant 3).
    #[inline(always)]
    pub fn block_was_told(&self) -> bool {
        let launch = &self.launch;
        // SAFETY: see `Link`.
        unsafe {
            if !self.block.is_null() {
                return sys::load_block(self.block) == BLOCK_STOPPED;
            }
            self.has_job()
                && sys::load_near(field!(launch.device, DeviceWords.stopped)) == launch.epoch
        }
    }

    /// Leaves a kernel that this thread has started (invariant 5).
    #[inline(always)]
    pub fn leave(&self) -> ! {
        self.tell_block();
        if let Some((word, shift)) = self.ledger_byte() {
            // SAFETY: the host gives the ledger a byte for each block, in whole words.
            unsafe { sys::or(word, u32::from(ledger::CUT) << shift) };
        }
        sys::exit()
    }

    /// The word that holds this block's byte of the ledger, and the byte's place in it.
    #[inline(always)]
    pub fn ledger_byte(&self) -> Option<(*mut u32, u32)> {
        let ledger = self.launch.ledger;
        (!ledger.is_null()).then(|| {
            let block = grid::block_number();
            let word = ledger.wrapping_add(block as usize & !3).cast();
            (word, (block & 3) * 8)
        })
    }
}

/// Asks on one of the lanes that are here together, and gives them all the answer.
#[inline(always)]
fn once_per_warp(ask: impl FnOnce() -> bool) -> bool {
    let here = sys::active_lanes();
    let answer = here & sys::lanes_below() == 0 && ask();
    sys::ballot(here, answer) != 0
}
