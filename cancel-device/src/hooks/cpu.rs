//! The places at which a kernel needs its job. On a CPU each does what `cancel-ptx` would put there.
//!
//! Helpers also run as plain CPU code, with no machine, where nothing polls.

use core::cell::Cell;

use crate::options::{CutBy, KernelOptions};
use crate::stop::{Link, NO_JOB};
use crate::sys::{Counters, Locals};
use crate::type_tag::TypeTag;
use crate::{grid, sys};

/// `None` in a plain kernel and in plain CPU code.
#[inline]
fn job<'a>() -> Option<&'a Locals> {
    let locals = sys::current()?.locals();
    (!locals.launch.device.is_null()).then_some(locals)
}

/// A handle can outlive its kernel, so this checks that the thread has a job.
pub fn link<'a>() -> Link<'a> {
    let locals = job().expect(NO_JOB);
    // SAFETY: they are the running thread's.
    unsafe { Link::new(&locals.launch, locals.block) }
}

pub fn enter<R, const OPTIONS: u32>() {
    // Checks the size of `R` at compile time.
    let _ = const { TypeTag::new::<R>("") };
    let link = link();
    let options = KernelOptions::from_bits_retain(OPTIONS);
    if KernelOptions::REPORT.contains(options) {
        let asks_job = link.launch.pace.sample.has(grid::block_idx());
        if !link.job().warp_starts(asks_job, link.launch.trusted_until) {
            link.skip();
        }
    } else if !link.block_starts(if link.block.is_null() { 0 } else { 2 }) {
        sys::exit();
    }
    if options.runs_whole() {
        begin_no_poll();
    }
}

/// Counts one more, and tells whether that makes a round of `period`.
fn completes_round(count: &Cell<u32>, period: u32) -> bool {
    count.update(|count| (count + 1) % period.max(1));
    count.get() == 0
}

/// The head of a loop at the default pace. Even under `#[no_poll]` a spin-wait must give way.
#[inline]
pub fn loop_head() {
    let Some(locals) = sys::current().map(|machine| machine.locals()) else {
        return;
    };
    if completes_round(&locals.counters.heads_since_poll, locals.strip) {
        sys::give_way();
        if must_leave::<0, 0>() {
            leave();
        }
    }
}

/// The attribute's own exits keep the stores in order here.
#[inline]
pub fn keep_stores() {}

#[inline]
fn count(change: impl FnOnce(&Counters)) {
    if let Some(locals) = job() {
        change(&locals.counters);
    }
}

#[inline]
pub fn begin_no_poll() {
    count(|counters| counters.no_poll_depth.update(|depth| depth + 1));
}

#[inline]
pub fn end_no_poll() {
    count(|counters| counters.no_poll_depth.update(|depth| depth - 1));
}

#[inline]
pub fn must_leave<const DEPTH: u32, const EVERY: u32>() -> bool {
    let Some(machine) = sys::current() else {
        return false;
    };
    let counters = &machine.locals().counters;
    if EVERY != 0 && !completes_round(&counters.counted_heads_since_poll, EVERY) {
        return false;
    }
    machine.give_way();
    job().is_some() && counters.no_poll_depth.get() <= DEPTH && poll()
}

fn poll() -> bool {
    let link = link();
    match link.launch.options.contains(KernelOptions::BLOCK) {
        false => link.job().poll(true, false),
        true => link.job().poll_for_block(true, false),
    }
}

/// The executor cannot read a loop, so it watches for a barrier as the loop runs.
pub struct LoopHistory {
    barriers_before: u32,
    has_run: bool,
}

fn barriers_so_far() -> u32 {
    job().map_or(0, |locals| locals.counters.barriers.get())
}

impl LoopHistory {
    pub fn new() -> Self {
        Self {
            barriers_before: barriers_so_far(),
            has_run: false,
        }
    }

    pub fn must_save<const DEPTH: u32, const EVERY: u32, const CUT_BY: u32>(&mut self) -> bool {
        let is_first_head = !core::mem::replace(&mut self.has_run, true);
        let Some(locals) = job() else {
            loop_head();
            return false;
        };
        let by_block = match CutBy::from_low_bits(CUT_BY) {
            CutBy::Barriers if is_first_head => return false,
            CutBy::Barriers => barriers_so_far() != self.barriers_before,
            CutBy::Thread => false,
            CutBy::Block => true,
        };
        let is_due = EVERY != 0 || completes_round(&locals.counters.heads_since_poll, locals.strip);
        let stopped = is_due && must_leave::<DEPTH, EVERY>();
        match by_block {
            true => barrier(Some(stopped)) != 0,
            false => stopped,
        }
    }
}

pub fn leave() -> ! {
    link().leave()
}

pub fn note_progress() {}
pub fn note_verdict() {}
pub fn note_saving() {}

/// A barrier that counts heads first. With a vote, it then counts the votes.
pub fn barrier(vote: Option<bool>) -> u32 {
    count(|counters| counters.barriers.update(|count| count.wrapping_add(1)));
    if job().is_some() {
        if sys::barrier_count(true) != grid::block_size()
            && link().job().after_short_barrier::<true>()
        {
            leave();
        }
    } else if vote.is_none() {
        sys::barrier();
    }
    vote.map_or(0, sys::barrier_count)
}

pub fn before_collective(mask: u32) {
    if job().is_some() && sys::ballot(mask, true) != mask && link().job().after_short_ballot(mask) {
        leave();
    }
}
