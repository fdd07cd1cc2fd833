//! The pace of a loop whose every iteration the whole block runs together, and within which no
//! thread can be cut. The block meets once a strip, so the loop's own barriers need not count heads.
//! For that its threads must keep one strip length, on which they vote.

use super::pace::Pace;
use crate::handle::Cancel;
use crate::signature::mark;
use crate::{grid, sys};

pub struct Together {
    pace: Pace,
    /// What remains of the strip, in loops that count with [`Together::tick`]; `None` before the first.
    left: Option<u32>,
}

impl core::ops::Deref for Together {
    type Target = Pace;

    #[inline(always)]
    fn deref(&self) -> &Pace {
        &self.pace
    }
}

impl Together {
    #[inline(always)]
    pub fn new(pace: Pace) -> Self {
        Self { pace, left: None }
    }

    /// Comes before the first iteration, for threads that were cut before the loop.
    #[inline(always)]
    pub fn start(&mut self) {
        let cancel = self.pace.cancel;
        // Each thread's first length comes from its own pace in an outer loop.
        let is_long = self.pace.len > 1;
        if !meet(cancel, is_long, false) && cancel.polls && sys::barrier_count(!is_long) != 0 {
            self.pace.len = 1;
        }
        sys::mark::<{ mark::BLOCK_WHOLE }>();
    }

    /// As [`Pace::tick`]; it also starts the loop.
    #[inline(always)]
    pub fn tick(&mut self) {
        let left = match self.left {
            Some(left @ 1..) => left,
            started => {
                sys::rarely();
                if started.is_some() {
                    self.rest()
                } else {
                    self.start()
                }
                self.pace.len
            }
        };
        self.left = Some(left - 1);
    }

    /// As [`Pace::rest`].
    #[inline(always)]
    pub fn rest(&mut self) {
        let pace = &mut self.pace;
        let cancel = pace.cancel;
        if !cancel.polls {
            return;
        }
        let timing = &cancel.link.launch.timing;
        let now = sys::clock(pace.len);
        let took = now.wrapping_sub(pace.since);
        let stopped = !pace.is_ramping(took) && cancel.link.poll(now);
        if !meet(cancel, pace.is_steady(took), stopped) {
            // The longest time that any thread took, as closely as `resize` needs it.
            let mut longest = 0;
            for bound in [
                timing.tiny,
                timing.short / 2,
                timing.short,
                timing.short + timing.window + 1,
                timing.short * 4,
            ] {
                if sys::barrier_count(took >= bound) == 0 {
                    break;
                }
                longest = bound;
            }
            if !pace.is_steady(longest) {
                pace.resize(longest, 0);
            }
        }
        sys::mark::<{ mark::BLOCK_WHOLE }>();
        pace.restart(sys::clock(0), false);
    }
}

/// Leaves if any thread of the block was cut or is `stopped`. Else tells whether all voted yes.
#[inline(always)]
fn meet(cancel: Cancel, vote: bool, stopped: bool) -> bool {
    let all = sys::barrier_count(vote && !stopped) == grid::block_size();
    if !all && cancel.block_was_cut(stopped) {
        cancel.link.leave();
    }
    all
}
