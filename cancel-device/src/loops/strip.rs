//! Splits a `for` loop into strips.
//!
//! A backend unrolls a loop whose count it knows at the start and that has no other exit. So
//! where the iterator's length can be trusted, a strip takes its items without checking for the end.

use core::{array, iter, ops, slice};

use super::counter::Int;
use super::pace::Pace;

/// An iterator that yields at least the lower bound of its `size_hint`, and exactly that many if
/// both bounds agree. The lower bound is zero only at its end, and asking for it has no effect.
///
/// # Safety
/// Unsafe code relies on all of that.
pub unsafe trait Trusted {}

macro_rules! trusted {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        // SAFETY: the standard library computes these hints from lengths, and runs no user code.
        unsafe impl<$($generics)*> Trusted for $type {}
    )*};
}

trusted! {
    [T: Int] ops::Range<T>;
    [T: Int] ops::RangeFrom<T>;
    [T: Int] ops::RangeInclusive<T>;
    [T, const N: usize] array::IntoIter<T, N>;
    [T] slice::Iter<'_, T>;
    [T] slice::IterMut<'_, T>;
    [T] slice::Chunks<'_, T>;
    [T] slice::ChunksMut<'_, T>;
    [T] slice::ChunksExact<'_, T>;
    [T] slice::ChunksExactMut<'_, T>;
    [T] slice::Windows<'_, T>;
    [I: Trusted] iter::Cloned<I>;
    [I: Trusted] iter::Copied<I>;
    [I: Trusted] iter::Enumerate<I>;
    [I: Trusted] iter::Rev<I>;
    [I: Trusted] iter::StepBy<I>;
    [I: Trusted] iter::Take<I>;
    [I: Trusted + ExactSizeIterator] iter::Skip<I>;
    [I: Trusted, F] iter::Map<I, F>;
    [A: Trusted, B: Trusted] iter::Zip<A, B>;
}

/// What a loop does next.
pub enum Step<T> {
    /// It goes on with this item, or ends.
    Next(Option<T>),
    /// The strip is over, and the loop is not.
    Rest,
}

/// Picks the kind of strip by method resolution: `(&Iter(&iter)).strip(&pace)` finds
/// [`TrustedIter`] first if it applies, and [`AnyIter`] otherwise.
pub struct Iter<'a, I>(pub &'a I);

pub trait TrustedIter {
    fn strip(&self, pace: &Pace) -> CountedStrip;
}

impl<I: Iterator + Trusted> TrustedIter for Iter<'_, I> {
    #[inline(always)]
    fn strip(&self, pace: &Pace) -> CountedStrip {
        let (least, most) = self.0.size_hint();
        let fits = least <= pace.strip_len() as usize;
        CountedStrip {
            left: if fits { least as u32 } else { pace.strip_len() },
            last: fits && most == Some(least),
        }
    }
}

pub trait AnyIter {
    #[inline(always)]
    fn strip(&self, pace: &Pace) -> CheckedStrip {
        CheckedStrip {
            left: pace.strip_len(),
        }
    }
}

impl<I> AnyIter for &Iter<'_, I> {}

/// A strip of items that are known to be there. It must be used with the iterator that it counted.
pub struct CountedStrip {
    left: u32,
    last: bool,
}

impl CountedStrip {
    #[inline(always)]
    pub fn step<I: Iterator>(&mut self, iter: &mut I) -> Step<I::Item> {
        if self.left != 0 {
            self.left -= 1;
            // SAFETY: `Trusted` promised this many items.
            Step::Next(Some(unsafe { iter.next().unwrap_unchecked() }))
        } else if self.last {
            // The plain loop makes this call too, and an adaptor may act on it.
            iter.next();
            Step::Next(None)
        } else {
            Step::Rest
        }
    }
}

/// A strip of an iterator that may end at any time.
pub struct CheckedStrip {
    left: u32,
}

impl CheckedStrip {
    #[inline(always)]
    pub fn step<I: Iterator>(&mut self, iter: &mut I) -> Step<I::Item> {
        if self.left == 0 {
            return Step::Rest;
        }
        self.left -= 1;
        Step::Next(iter.next())
    }
}
