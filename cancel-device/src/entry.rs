//! The poll at a kernel's entry, which decides whether a block starts.

use crate::control::{Launch, Timing, field, ledger};
use crate::handle::Cancel;
use crate::signature::{mark, option};
use crate::stop::Link;
use crate::{Pod, grid, sys};

/// What a kernel's `result` must be.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's result, since it is not plain data",
    note = "a result is `bytemuck::Pod`: a number, an array, or a `#[repr(C)]` struct without padding that derives it"
)]
pub trait PlainData {}

#[diagnostic::do_not_recommend]
impl<T: Pod> PlainData for T {}

/// Returns the thread's handle if it is to run, and otherwise leaves the kernel.
#[inline(always)]
pub fn enter<R: PlainData, const OPTIONS: u32>(mut launch: Launch) -> Cancel<R> {
    sys::declare::<R, OPTIONS>();
    let has = |bits| OPTIONS & bits != 0;
    if !has(option::REPORT) {
        launch.ledger = core::ptr::null_mut();
    }
    let mut link = Link {
        launch,
        ..Link::NONE
    };
    let runs_whole = has(option::BETWEEN_BLOCKS | option::BETWEEN_LAUNCHES);
    if runs_whole || has(option::BLOCK) {
        link.block = sys::block_word();
    }
    if has(option::BETWEEN_LAUNCHES) {
        start_block(&link, || step_runs(&link) || note_unstarted(&link, warps()));
        sys::mark::<{ mark::GRID_WHOLE }>();
    } else if has(option::RESUMABLE) {
        start_block(&link, || resumes(&link, has(option::REPEATABLE)));
    } else if has(option::BLOCK) {
        start_block(&link, || {
            !is_stopped(&link) || note_unstarted(&link, warps())
        });
    } else {
        start_warp(&link);
    }
    Cancel::new(link, !runs_whole)
}

/// Lets each warp decide for itself, which needs no barrier.
#[inline(always)]
fn start_warp(link: &Link) {
    if sys::as_warp(is_stopped(link)) {
        if !link.launch.ledger.is_null() && sys::lane() == 0 {
            note_unstarted(link, 1);
        }
        sys::exit();
    }
    sys::mark::<{ mark::WARP_WHOLE }>();
}

/// Lets the block's first thread decide for all.
#[inline(always)]
fn start_block(link: &Link, runs: impl FnOnce() -> bool) {
    let first = grid::thread_number() == 0;
    if first && !link.block.is_null() {
        // SAFETY: the word is this block's own.
        unsafe { sys::store_block(link.block, 0) };
    }
    if sys::barrier_count(first && runs()) == 0 {
        sys::exit();
    }
    sys::mark::<{ mark::BLOCK_WHOLE }>();
}

/// Polls, and if the job has stopped, lets the SM's later blocks see that at once.
#[inline(always)]
fn is_stopped(link: &Link) -> bool {
    let [from, to] = link.launch.first_wave;
    let may_refresh = |_| grid::thread_number() < 32 && !(from..to).contains(&grid::block_number());
    let stopped = link.injected()
        || link
            .ask_sm(sys::clock(0), may_refresh)
            .unwrap_or_else(|| link.poll_job_out_of_line());
    if stopped {
        link.tell_sm();
    }
    stopped
}

/// Counts warps that never started in the ledger. Returns `false`: they do not run.
#[inline(always)]
fn note_unstarted(link: &Link, warps: u32) -> bool {
    if let Some((word, shift)) = link.ledger_byte() {
        // SAFETY: the host gives the ledger a byte for each block, in whole words.
        unsafe { sys::add(word, warps << shift) };
    }
    false
}

#[inline(always)]
fn warps() -> u32 {
    grid::block_size().div_ceil(32)
}

/// Decides for a block of a launch that can be resumed, and keeps its byte of the ledger true.
#[inline(always)]
fn resumes(link: &Link, repeats: bool) -> bool {
    // Loaded first, so that it overlaps the other loads.
    // SAFETY: see `Link`.
    let start = unsafe { sys::load(field!(link.launch.device, DeviceWords.slice_start)) };
    let stopped =
        || link.injected() || link.poll_job() || slice_is_over(link, start) && link.publish();
    match link.ledger_byte() {
        Some((word, shift)) if link.launch.resumes != 0 => {
            let byte =
                u32::from(ledger::UNSTARTED_WARPS | if repeats { ledger::CUT } else { 0 }) << shift;
            // SAFETY: as in `note_unstarted`.
            let runs = unsafe { sys::load(word) } & byte != 0 && !stopped();
            if runs {
                // SAFETY: as above. The entry's barrier orders this before any thread's cut.
                unsafe { sys::and(word, !byte) };
            }
            runs
        }
        _ => !stopped() || note_unstarted(link, warps()),
    }
}

/// The block that starts a slice's clock always runs, so every slice makes progress.
#[inline(always)]
fn slice_is_over(link: &Link, start: u32) -> bool {
    let launch = &link.launch;
    if launch.slice_ns == 0 {
        return false;
    }
    let word = field!(launch.device, DeviceWords.slice_start);
    let now = sys::nanos() | 1;
    if start == 0 {
        // SAFETY: see `Link`.
        unsafe { sys::cas(word, 0, now) };
    }
    // The clock may have been read before the load returned a later start.
    start != 0
        && now.wrapping_sub(start).wrapping_add(Timing::BACKDATE)
            >= launch.slice_ns + Timing::BACKDATE
}

/// The first block to arrive decides for the whole launch.
#[inline(always)]
fn step_runs(link: &Link) -> bool {
    let launch = &link.launch;
    let (device, epoch) = (launch.device, launch.epoch);
    let (step, pending) = (
        field!(device, DeviceWords.step),
        field!(device, DeviceWords.pending),
    );
    // SAFETY: see `Link`.
    unsafe {
        let before = sys::load(step);
        if before & !1 == launch.step_ticket {
            return before & 1 == 1;
        }
        // The block that relays is seldom the one that decides, so it leaves word for the next step.
        let stopped = sys::load(pending) == epoch
            || sys::injects_stop()
            || link.poll_then(|| {
                sys::store(pending, epoch);
                true
            });
        let decided = sys::cas(step, before, launch.step_ticket | u32::from(!stopped));
        if decided != before {
            return decided & 1 == 1;
        }
        if stopped {
            link.publish();
        } else {
            sys::store_host(
                field!(launch.host, HostRecord.status.steps),
                launch.step_count,
            );
        }
        !stopped
    }
}
