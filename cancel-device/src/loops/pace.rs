//! How often a loop polls: it runs in strips, whose length follows the GPU's clock.

use crate::handle::Cancel;
use crate::sys;

/// The longest strip. It bounds the wait when iterations suddenly turn costly.
const MAX_LEN: u32 = 4096;
/// The most that one measurement may lengthen a strip.
const MAX_GROWTH: f32 = 64.0;

/// What the attribute could tell of a loop's body, which decides the length of the first strip.
#[derive(Clone, Copy)]
pub enum Body {
    /// Arithmetic and memory accesses only.
    Plain,
    /// It calls or loops, so one iteration may take any time.
    Opaque,
    /// `every = N`
    Every(u32),
}

impl Body {
    /// `every = N`, checked.
    #[inline(always)]
    pub const fn every<const N: u32>() -> Self {
        const {
            assert!(
                N > 0,
                "`every` is a count of iterations: give a number from 1 up"
            )
        };
        Self::Every(N)
    }
}

/// The state of one running loop.
#[derive(Clone)]
pub struct Pace {
    cancel: Cancel,
    body: Body,
    len: u32,
    /// The clock when this strip began.
    since: u32,
    /// What remains of the strip, in loops that count with [`Pace::tick`].
    left: u32,
}

impl Pace {
    /// A loop is about to start.
    #[inline(always)]
    pub fn new<R>(cancel: Cancel<R>, body: Body) -> Self {
        let len = match (body, cancel.brisk) {
            (Body::Every(n), _) => n,
            _ if !cancel.polls => MAX_LEN,
            (Body::Plain, true) => 64,
            (Body::Plain, false) => 16,
            (Body::Opaque, true) => 32,
            (Body::Opaque, false) => 1,
        };
        let (left, since) = match body {
            Body::Every(n) => (n - 1, 0),
            _ if !cancel.polls => (len, 0),
            _ => (len, sys::clock(0)),
        };
        let cancel = cancel.retype();
        Self {
            cancel,
            body,
            len,
            since,
            left,
        }
    }

    /// As [`Pace::new`], for a loop with constant bounds. A `short` one folds back to its source.
    #[inline(always)]
    pub fn unless<R>(short: bool, cancel: Cancel<R>, body: Body) -> Self {
        Self::new(if short { cancel.muted() } else { cancel }, body)
    }

    /// The number of iterations in the next strip. At least one.
    #[inline(always)]
    pub fn strip_len(&self) -> u32 {
        self.len
    }

    /// The handle for the loop's body.
    #[inline(always)]
    pub fn within<R>(&self, mut cancel: Cancel<R>) -> Cancel<R> {
        if self.cancel.polls && !matches!(self.body, Body::Every(_)) {
            cancel.brisk = self.len > 1;
        }
        cancel
    }

    /// Ends a strip, and leaves the kernel if the job has stopped.
    #[inline(always)]
    pub fn rest(&mut self) {
        if self.must_leave() {
            self.cancel.link.leave();
        }
    }

    /// Counts one iteration of a loop that keeps its own shape, and rests when a strip is full.
    #[inline(always)]
    pub fn tick(&mut self) {
        if self.tick_must_leave() {
            self.cancel.link.leave();
        }
    }

    /// As [`Pace::tick`], with the rest out of line: the loop stays small enough to be unrolled.
    #[inline(always)]
    pub fn tick_lightly(&mut self) {
        #[cold]
        #[inline(never)]
        fn rested(mut pace: Pace) -> (u32, u32) {
            pace.rest();
            (pace.len, pace.since)
        }
        if !self.cancel.polls {
            return sys::breathe();
        }
        if self.left == 0 {
            (self.len, self.since) = rested(self.clone());
            self.left = self.len;
        }
        self.left -= 1;
    }

    /// As [`Pace::tick`], but the caller does the leaving.
    #[inline(always)]
    pub fn tick_must_leave(&mut self) -> bool {
        if !self.cancel.polls {
            sys::breathe();
            return false;
        }
        if self.left == 0 {
            if self.must_leave() {
                return true;
            }
            self.left = self.len;
        }
        self.left -= 1;
        false
    }

    #[inline(always)]
    fn must_leave(&mut self) -> bool {
        if !self.cancel.polls {
            sys::breathe();
            return false;
        }
        let ramping = !matches!(self.body, Body::Every(_)) && self.measure();
        !ramping && self.cancel.link.poll()
    }

    /// Sizes the next strip by the last. Tells whether that was so short that a poll can wait.
    #[inline(always)]
    fn measure(&mut self) -> bool {
        let timing = &self.cancel.link.launch.timing;
        let now = sys::clock(self.len);
        let took = now.wrapping_sub(self.since);
        self.since = now;
        if timing.strip.wrapping_sub(took) <= timing.slack {
            return false;
        }
        let before = self.len;
        // Aim inside the window, each warp elsewhere, so that they do not all poll at once.
        let aim = timing.aim[0] + f32::from(now as u8) * timing.aim[1];
        let len = before as f32 * sys::ratio(aim, took as f32).min(MAX_GROWTH);
        // SAFETY: `min` returns no NaN here, and the product is below 2^18.
        let len = unsafe { len.to_int_unchecked::<u32>() }.clamp(1, MAX_LEN);
        // A round length runs wholly in the unrolled part of the loop.
        self.len = if len < 64 { len } else { len & !15 };
        took < timing.slack && before < MAX_LEN
    }
}
