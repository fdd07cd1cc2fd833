//! How often a loop polls: it runs in strips, whose length follows the GPU's clock.

use crate::handle::Cancel;
use crate::sys;

/// The longest strip. It bounds the wait when iterations suddenly turn costly.
const MAX_LEN: u32 = 4096;

/// What the attribute could tell of a loop's body.
#[derive(Clone, Copy)]
pub enum Body {
    /// Arithmetic and memory accesses only.
    Plain,
    /// It calls or loops, so one iteration may take any time.
    Opaque,
    /// Threads may meet in it. A poll then holds up the whole block, so all warps of an SM poll at
    /// the same times, by looking at the clock on every iteration.
    Meets,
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

    /// How many iterations may run before anything is known of their cost.
    #[inline(always)]
    pub fn first_len<R>(self, cancel: Cancel<R>) -> u32 {
        match (self, cancel.brisk) {
            (Self::Every(n), _) => n,
            _ if !cancel.polls => MAX_LEN,
            (Self::Plain, true) => 64,
            (Self::Plain, false) => 16,
            (Self::Opaque | Self::Meets, true) => 32,
            (Self::Opaque | Self::Meets, false) => 1,
        }
    }
}

/// The state of one running loop.
#[derive(Clone)]
pub struct Pace {
    pub(super) cancel: Cancel,
    body: Body,
    /// Above one only if iterations are known to be short.
    pub(super) len: u32,
    /// The clock when this strip began. Its lowest bit, which saves a register, is set once the loop has polled.
    pub(super) since: u32,
    /// What remains of the strip, in loops that count with [`Pace::tick`].
    left: u32,
}

impl Pace {
    /// A loop is about to start.
    #[inline(always)]
    pub fn new<R>(cancel: Cancel<R>, body: Body) -> Self {
        let len = body.first_len(cancel);
        let (left, since) = match body {
            Body::Every(n) => (n - 1, 0),
            _ if !cancel.polls => (len, 0),
            _ => (len, sys::clock(0) & !1),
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
        if !matches!(self.body, Body::Every(_)) {
            if self.cancel.polls {
                cancel.brisk = self.len > 1;
            }
            // A short loop does not poll, but lanes that run ahead of their warp cost it as much.
            cancel.link.is_inner = true;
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

    /// As [`Pace::tick`], but the caller does the leaving.
    #[inline(always)]
    pub fn tick_must_leave(&mut self) -> bool {
        if !self.cancel.polls {
            sys::breathe();
            return false;
        }
        if matches!(self.body, Body::Meets) {
            return self.on_the_beat();
        }
        if self.left == 0 {
            sys::rarely();
            if self.must_leave() {
                return true;
            }
            self.left = self.len;
        }
        self.left -= 1;
        false
    }

    /// Polls once in each beat of the SM's clock.
    #[inline(always)]
    fn on_the_beat(&mut self) -> bool {
        let link = &self.cancel.link;
        let beat = link.launch.timing.beat;
        let now = sys::clock(1);
        let took = now.wrapping_sub(self.since);
        // The first head says nothing yet of an iteration's cost.
        if core::mem::take(&mut self.left) == 0 {
            self.len = if took / 2 < beat { 2 } else { 1 };
        }
        if took < beat {
            return false;
        }
        sys::rarely();
        // Each SM beats at another time, so that one of them soon relays a signal.
        let phase = sys::sm().wrapping_mul(0x9e37_79b1) >> 8;
        self.since = now.wrapping_sub(now.wrapping_add(phase) & (beat - 1));
        link.poll(now)
    }

    /// Sizes the next strip by the last, and polls.
    #[inline(always)]
    fn must_leave(&mut self) -> bool {
        if !self.cancel.polls {
            sys::breathe();
            return false;
        }
        let link = &self.cancel.link;
        let now = sys::clock(self.len);
        if matches!(self.body, Body::Every(_)) {
            return link.poll(now);
        }
        let took = now.wrapping_sub(self.since);
        if !self.is_steady(took) {
            let ramps = self.is_ramping(took);
            self.resize(took, now);
            if ramps {
                self.restart(now, false);
                return false;
            }
        }
        let stopped = self.cancel.link.poll(now);
        // A poll that was slow must not shorten the next strip, or polls would breed.
        self.restart(sys::clock(0), true);
        stopped
    }

    #[inline(always)]
    pub(super) fn restart(&mut self, now: u32, has_polled: bool) {
        self.since = match self.cancel.link.is_inner {
            true => now & !1 | self.since & 1 | u32::from(has_polled),
            false => now,
        };
    }

    /// Whether a strip that took this long has the right length.
    #[inline(always)]
    pub(super) fn is_steady(&self, took: u32) -> bool {
        let timing = &self.cancel.link.launch.timing;
        took.wrapping_sub(timing.short) <= timing.window
    }

    /// Whether the strip was so short that a poll can wait for the next, which is longer. An inner
    /// loop starts afresh each time, so it hurries to its length. An outer one may be in a burst of
    /// the scheduler's favour, and must not take that for its speed.
    #[inline(always)]
    pub(super) fn is_ramping(&self, took: u32) -> bool {
        let link = &self.cancel.link;
        let timing = &link.launch.timing;
        let hurries = link.is_inner & (self.since & 1 == 0) & (took < timing.short / 2);
        ((took < timing.tiny) | hurries) & (self.len < MAX_LEN)
    }

    /// Near the right length the steps are small, since the scheduler favours a warp for a while
    /// and then passes it over. They vary with `noise`, so that warps do not all poll at once.
    #[inline(always)]
    pub(super) fn resize(&mut self, took: u32, noise: u32) {
        let timing = &self.cancel.link.launch.timing;
        // Sums, since each branch here costs a lone warp more than all the arithmetic.
        let when = |holds: bool, eighths: u32| if holds { eighths } else { 0 };
        let grows = took < timing.short;
        let eighths = 4
            + when(took / 4 < timing.short, 3)
            + when(grows, 2 + (noise & 1))
            + when(self.is_ramping(took), 6)
            + when(took < timing.tiny, 25 + (noise & 30));
        let len = ((self.len * eighths + when(grows, 7)) / 8).clamp(1, MAX_LEN);
        // A round length runs wholly in the unrolled part of the loop.
        self.len = if len < 128 { len } else { len & !15 };
    }
}
