//! Splits `while i < end { ..; i += step }` into strips by lowering its own bound, which adds
//! nothing to an iteration.

use super::int::Int;
use super::pace::Pace;

/// The counter, the end and the step. Picks the kind of strip as [`super::strip::Iter`] does.
pub struct Counter<'a, I, E, S>(pub &'a I, pub &'a E, pub &'a S);

pub trait IntCounter<T> {
    /// Whether the whole loop is no longer than `len` iterations.
    fn fits(&self, len: u32) -> bool;
    fn strip(&self, pace: &Pace) -> BoundedStrip<T>;
}

impl<T: Int> IntCounter<T> for Counter<'_, T, T, T> {
    #[inline(always)]
    fn fits(&self, len: u32) -> bool {
        let &Counter(&counter, &end, &step) = self;
        counter.bound(end, step, len) == end
    }

    #[inline(always)]
    fn strip(&self, pace: &Pace) -> BoundedStrip<T> {
        let &Counter(&counter, &end, &step) = self;
        let later = counter.bound(end, step, pace.strip_len());
        BoundedStrip {
            bound: end,
            later,
            end,
        }
    }
}

pub trait AnyCounter {
    #[inline(always)]
    fn fits(&self, _: u32) -> bool {
        false
    }

    #[inline(always)]
    fn strip(&self, pace: &Pace) -> CountdownStrip {
        CountdownStrip {
            left: pace.strip_len(),
        }
    }
}

impl<I, E, S> AnyCounter for &Counter<'_, I, E, S> {}

/// A strip that ends at a value of the counter. Its first iteration is held only to the loop's own
/// end, so the loop always advances.
pub struct BoundedStrip<T> {
    bound: T,
    later: T,
    end: T,
}

impl<T: Int> BoundedStrip<T> {
    /// Whether the strip has another iteration.
    #[inline(always)]
    pub fn admits(&mut self, counter: &T) -> bool {
        *counter < core::mem::replace(&mut self.bound, self.later)
    }

    /// Whether the loop may go on after the strip.
    #[inline(always)]
    pub fn leaves_more(&self, counter: &T) -> bool {
        *counter < self.end
    }

    /// Whether [`Self::admits`] has already made the loop's own comparison.
    #[inline(always)]
    pub fn compared(&self) -> bool {
        true
    }
}

/// The same interface for counters that are not integers.
pub struct CountdownStrip {
    left: u32,
}

impl CountdownStrip {
    #[inline(always)]
    pub fn admits<T>(&mut self, _: &T) -> bool {
        let left = self.left;
        self.left = left.wrapping_sub(1);
        left != 0
    }

    #[inline(always)]
    pub fn leaves_more<T>(&self, _: &T) -> bool {
        true
    }

    #[inline(always)]
    pub fn compared(&self) -> bool {
        false
    }
}
