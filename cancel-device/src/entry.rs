//! The poll at a kernel's entry, which decides whether a thread starts.

use crate::control::{LOOK_LASTS, field, ledger};
use crate::options::KernelOptions;
use crate::poll::{CLOCK_SLACK, Job, for_any_lane};
use crate::stop::Link;
use crate::{grid, sys};

/// How many times a warp waits for others to read the host's signal before it does: the grid's first,
/// the first of a block, and any other. Thousands at once would hold each other up.
const PATIENCE: [u32; 3] = [0, 4, 16];

impl Job {
    /// Whether this warp is to run. All its lanes come here, and get the same answer.
    #[inline(always)]
    pub fn warp_starts(self, asks_job: bool, trusted_until: u32) -> bool {
        sys::ballot(u32::MAX, self.stops_at_entry(asks_job, trusted_until)) == 0
    }

    /// Polls, and waits for a look at the host's signal if none is recent (invariant 6 of
    /// [`crate::stop`]).
    #[inline(always)]
    fn stops_at_entry(self, asks_job: bool, trusted_until: u32) -> bool {
        if sys::injects_stop() {
            return true;
        }
        // The vote shows ptxas that the lanes stay together. If they might part around a relay, it would
        // take the whole kernel for divergent code, and guard every branch.
        let is_first_warp = for_any_lane(grid::thread_number() < 32);
        let patience = match (grid::block_number(), is_first_warp) {
            (0, true) => PATIENCE[0],
            (_, true) => PATIENCE[1],
            _ => PATIENCE[2],
        };
        // Every kernel gets a copy of this, so the optimiser must not peel its first rounds.
        let mut waits = sys::opaque(0);
        loop {
            // SAFETY: see `Job`.
            let latest = unsafe { sys::load_near(field!(self.device, DeviceWords.trusted_until)) };
            let now = sys::ticks();
            let is_recent = |until: u32| until.wrapping_sub(now) <= LOOK_LASTS;
            let is_trusted = for_any_lane(is_recent(trusted_until) | is_recent(latest));
            let asks = (waits == 0) & asks_job | !is_trusted & (waits >= patience);
            if self.sm_has_stop() || asks && self.ask_and_relay() {
                return true;
            }
            if is_trusted {
                return false;
            }
            if waits > 0 {
                sys::sleep();
            }
            waits = sys::opaque(waits.saturating_add(1));
            // It empties the SM's cache.
            sys::fence_device();
            sys::keep_rolled();
        }
    }
}

impl Link<'_> {
    /// Leaves at once if the SM knows of a cut and there is nothing to record. The rest of a stopped grid
    /// takes this way, and each instruction on it counts.
    #[inline(always)]
    pub fn skip_if_told(self) {
        if self.launch.ledger.is_null() && sys::ballot(u32::MAX, self.job().sm_has_cut()) != 0 {
            // Invariant 3 of `stop`.
            sys::fence_block();
            sys::exit()
        }
    }

    /// Leaves a kernel whose job has stopped before this thread started. All of its warp do the same.
    #[inline(always)]
    pub fn skip(self) -> ! {
        if sys::lane() == 0 {
            self.note_unstarted(1);
        }
        self.tell_others();
        sys::exit()
    }

    /// Lets the block's first thread decide whether all run, and clear the first `words` of the block's.
    #[inline(always)]
    pub fn block_starts(self, words: u32) -> bool {
        let is_first = grid::thread_number() == 0;
        if is_first {
            for word in 0..words as usize {
                // SAFETY: see `Link`. The block has that many.
                unsafe { sys::store_block(self.block.cast::<u32>().add(word), 0) };
                sys::keep_rolled();
            }
        }
        sys::barrier_count(is_first && self.block_runs()) != 0
    }

    #[inline(always)]
    fn block_runs(self) -> bool {
        let options = self.launch.options;
        let earlier = self.ledger_byte().filter(|_| self.launch.resumes != 0);
        let unfinished = ledger::UNSTARTED_WARPS
            | if options.contains(KernelOptions::REPEATABLE) {
                ledger::CUT
            } else {
                0
            };
        let unfinished = earlier.map(|(word, shift)| (word, u32::from(unfinished) << shift));
        // SAFETY: as in `note_unstarted`.
        if unfinished.is_some_and(|(word, bits)| unsafe { sys::load(word) } & bits == 0) {
            return false;
        }
        let runs = self.step_decision().unwrap_or_else(|| {
            let asks_job = options.is_resumable()
                || options.contains(KernelOptions::BETWEEN_LAUNCHES)
                || self.launch.pace.sample.has(grid::block_idx());
            let stopped = self
                .job()
                .stops_at_entry(asks_job, self.launch.trusted_until);
            match options.contains(KernelOptions::BETWEEN_LAUNCHES) {
                true => self.decide_step(stopped),
                false => !stopped && !self.slice_is_over(),
            }
        });
        if !runs {
            self.tell_others();
        }
        match unfinished {
            Some((word, bits)) if runs => {
                // SAFETY: as above. The entry's barrier orders this before any thread's cut.
                unsafe { sys::and(word, !bits) };
            }
            None if !runs => self.note_unstarted(warps()),
            _ => {}
        }
        runs
    }

    /// Counts warps that never started in the ledger.
    #[inline(always)]
    fn note_unstarted(self, warps: u32) {
        if let Some((word, shift)) = self.ledger_byte() {
            // SAFETY: the host gives the ledger a byte for each block, in whole words.
            unsafe { sys::add(word, warps << shift) };
        }
    }

    /// The block that starts a slice's clock always runs, so every slice makes progress.
    #[inline(always)]
    fn slice_is_over(self) -> bool {
        let launch = self.launch;
        if launch.slice_ns == 0 {
            return false;
        }
        let word = field!(launch.device, DeviceWords.slice_start);
        // SAFETY: see `Link`.
        let start = unsafe { sys::load(word) };
        let now = sys::nanos() | 1;
        if start == 0 {
            // SAFETY: see `Link`.
            unsafe { sys::cas(word, 0, now) };
        }
        let elapsed = now.wrapping_sub(start).wrapping_add(CLOCK_SLACK);
        start != 0 && elapsed >= launch.slice_ns + CLOCK_SLACK
    }

    /// Whether this launch runs, if it is a whole step and another block has decided that.
    #[inline(always)]
    fn step_decision(self) -> Option<bool> {
        let launch = self.launch;
        if !launch.options.contains(KernelOptions::BETWEEN_LAUNCHES) {
            return None;
        }
        // SAFETY: see `Link`.
        let step = unsafe { sys::load(field!(launch.device, DeviceWords.step)) };
        (step & !1 == launch.step_ticket).then_some(step & 1 == 1)
    }

    /// The first block to get here decides whether the whole launch runs.
    #[inline(always)]
    fn decide_step(self, stopped: bool) -> bool {
        let launch = self.launch;
        let step = field!(launch.device, DeviceWords.step);
        let pending = field!(launch.device, DeviceWords.pending);
        // SAFETY: see `Link`.
        unsafe {
            // The block that reads the host's signal is seldom the one that decides, so it notes the signal for
            // the next launch.
            if stopped {
                sys::store(pending, launch.epoch);
            }
            let runs = !stopped && sys::load(pending) != launch.epoch;
            let before = sys::load(step);
            let decided = match before & !1 == launch.step_ticket {
                true => before,
                false => sys::cas(step, before, launch.step_ticket | u32::from(runs)),
            };
            if decided & !1 == launch.step_ticket {
                return decided & 1 == 1;
            }
            if runs {
                let steps = field!(launch.host, HostRecord.status.steps);
                sys::store_host(steps, launch.step_count);
            }
            runs
        }
    }
}

#[inline(always)]
fn warps() -> u32 {
    grid::block_size().div_ceil(32)
}
