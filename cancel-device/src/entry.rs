//! The poll at a kernel's entry, which decides whether a thread starts.

use crate::control::{field, ledger};
use crate::signature::option;
use crate::stop::{Answer, CLOCK_SLACK, Link};
use crate::{grid, sys};

impl Link<'_> {
    /// Lets each warp decide for itself, which needs no barrier. Leaves if the thread is not to run.
    #[inline(always)]
    pub fn enter_by_warp(self) {
        let stopped = self.must_leave(self.ask_at_entry(self.is_sampled()));
        let (stopped, is_whole_warp) = sys::entry_answer(stopped);
        if !stopped {
            return;
        }
        // If some lanes may have started, the block counts as cut.
        if !is_whole_warp {
            self.note_cut();
        } else if sys::lane() == 0 {
            self.note_unstarted(1);
        }
        self.tell_block();
        sys::exit()
    }

    /// Lets the block's first thread decide for all, and clear the first `words` of the block's.
    #[inline(always)]
    pub fn enter_by_block(self, words: u32) {
        let is_first = grid::thread_number() == 0;
        if is_first {
            for word in 0..words as usize {
                // SAFETY: see `Link`. The block has that many.
                unsafe { sys::store_block(self.block.cast::<u32>().add(word), 0) };
                sys::keep_rolled();
            }
        }
        if sys::barrier_count(is_first && self.block_runs()) == 0 {
            sys::exit();
        }
    }

    #[inline(always)]
    fn block_runs(self) -> bool {
        let has = |bits| self.launch.options & bits != 0;
        let earlier = self.ledger_byte().filter(|_| self.launch.resumes != 0);
        let unfinished = ledger::UNSTARTED_WARPS | if has(option::REPEATABLE) { ledger::CUT } else { 0 };
        let unfinished = earlier.map(|(word, shift)| (word, u32::from(unfinished) << shift));
        // SAFETY: as in `note_unstarted`.
        if unfinished.is_some_and(|(word, bits)| unsafe { sys::load(word) } & bits == 0) {
            return false;
        }
        let answer = match self.step_decision() {
            Some(answer) => answer,
            None => {
                let asks_job = has(option::RESUMABLE | option::BETWEEN_LAUNCHES) || self.is_sampled();
                self.decide(self.ask_at_entry(asks_job))
            }
        };
        let runs = !self.must_leave(answer);
        if !runs {
            self.tell_block();
        }
        match unfinished {
            // SAFETY: as above. The entry's barrier orders this before any thread's cut.
            Some((word, bits)) if runs => _ = unsafe { sys::and(word, !bits) },
            None if !runs => self.note_unstarted(warps()),
            _ => {}
        }
        runs
    }

    /// Most blocks trust their SM's cache. The first warp of a few asks the job, which keeps a grid
    /// of short blocks stoppable without the doorbell.
    #[inline(always)]
    fn is_sampled(self) -> bool {
        let (sample, [x, y, z]) = (self.launch.pace.sample, grid::block_idx());
        x.wrapping_add(y + z) & sample.mask == sample.value && grid::thread_number() < 32
    }

    #[inline(always)]
    fn ask_at_entry(self, asks_job: bool) -> Answer {
        self.ask_sm().or_else(|| match asks_job {
            true => self.ask_job(),
            false => Answer::Running,
        })
    }

    /// What a block does that has had this answer.
    #[inline(always)]
    fn decide(self, answer: Answer) -> Answer {
        match self.launch.options & option::BETWEEN_LAUNCHES {
            0 => answer.or_else(|| Answer::signalled_if(self.slice_is_over())),
            _ => self.decide_step(answer),
        }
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
    fn step_decision(self) -> Option<Answer> {
        let launch = self.launch;
        if launch.options & option::BETWEEN_LAUNCHES == 0 {
            return None;
        }
        // SAFETY: see `Link`.
        let step = unsafe { sys::load(field!(launch.device, DeviceWords.step)) };
        (step & !1 == launch.step_ticket).then(|| step_answer(step))
    }

    /// The first block to get here decides for the whole launch.
    #[inline(always)]
    fn decide_step(self, answer: Answer) -> Answer {
        let launch = self.launch;
        let step = field!(launch.device, DeviceWords.step);
        let pending = field!(launch.device, DeviceWords.pending);
        // SAFETY: see `Link`.
        unsafe {
            // The block that relays is seldom the one that decides, so it leaves word for the next step.
            if answer == Answer::Signalled {
                sys::store(pending, launch.epoch);
            }
            let answer = answer.or_else(|| Answer::signalled_if(sys::load(pending) == launch.epoch));
            let before = sys::load(step);
            let decided = match before & !1 == launch.step_ticket {
                true => before,
                false => sys::cas(step, before, launch.step_ticket | u32::from(answer == Answer::Running)),
            };
            if decided & !1 == launch.step_ticket {
                return step_answer(decided);
            }
            if answer == Answer::Running {
                let steps = field!(launch.host, HostRecord.status.steps);
                sys::store_host(steps, launch.step_count);
            }
            answer
        }
    }
}

/// What a decided [`step`](crate::control::DeviceWords::step) means for the other blocks.
#[inline(always)]
fn step_answer(step: u32) -> Answer {
    match step & 1 {
        1 => Answer::Running,
        _ => Answer::Stopped,
    }
}

#[inline(always)]
fn warps() -> u32 {
    grid::block_size().div_ceil(32)
}
