//! Runs a `for` loop in strips.
//!
//! A backend unrolls a loop only if it has one exit, with a count that is known at the start. The
//! iterators of [`Splits`] give that. Any other is asked for each item, under a countdown.

use core::{array, iter, ops, slice};

use super::int::Int;
use super::pace::Pace;
use super::split::Splits;

/// A loop's items, strip by strip.
pub trait Strips {
    type Item;
    /// Starts the next strip.
    fn begin(&mut self, pace: &Pace);
    /// The strip's next item.
    fn next(&mut self) -> Option<Self::Item>;
    /// Once the strip has no more: whether neither has the loop. It is a question of its own, since
    /// LLVM threads no jumps for a GPU, and would keep a three-way answer in the loop.
    fn is_last(&self) -> bool;
}

/// An iterator whose `size_hint` is true, and runs no code of the user's.
pub trait Honest {}

macro_rules! honest {
    ($([$($generics:tt)*] $type:ty;)*) => {$(impl<$($generics)*> Honest for $type {})*};
}

honest! {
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
    [I: Honest] iter::Cloned<I>;
    [I: Honest] iter::Copied<I>;
    [I: Honest] iter::Enumerate<I>;
    [I: Honest] iter::Rev<I>;
    [I: Honest] iter::Skip<I>;
    [I: Honest] iter::StepBy<I>;
    [I: Honest] iter::Take<I>;
    [I: Honest, F] iter::Map<I, F>;
    [A: Honest, B: Honest] iter::Zip<A, B>;
}

/// Picks the kind of strips by method resolution: `(&&&Iter(&iter)).kind()` tries [`SplitIter`],
/// then [`HonestIter`], then [`AnyIter`].
pub struct Iter<'a, I>(pub &'a I);
pub struct BySplitting;
pub struct ByCountdown<const HONEST: bool>;

macro_rules! kinds {
    ($($name:ident => $kind:ty = $value:expr;)*) => {$(
        pub trait $name {
            #[inline(always)]
            fn kind(&self) -> $kind {
                $value
            }
        }
    )*};
}

kinds! {
    SplitIter => BySplitting = BySplitting;
    HonestIter => ByCountdown<true> = ByCountdown;
    AnyIter => ByCountdown<false> = ByCountdown;
}

impl<I: Splits> SplitIter for &&Iter<'_, I> {}
impl<I: Honest> HonestIter for &Iter<'_, I> {}
impl<I> AnyIter for Iter<'_, I> {}

/// Whether an honest iterator has at most `len` items.
#[inline(always)]
fn fits(iter: &impl Iterator, len: u32) -> bool {
    iter.size_hint().1.is_some_and(|most| most <= len as usize)
}

impl BySplitting {
    /// Whether the whole loop is no longer than a strip.
    #[inline(always)]
    pub fn fits(&self, iter: &impl Splits, len: u32) -> bool {
        fits(iter, len)
    }

    #[inline(always)]
    pub fn strips<I: Splits>(self, iter: I) -> I::Strips {
        iter.split()
    }
}

impl<const HONEST: bool> ByCountdown<HONEST> {
    #[inline(always)]
    pub fn fits(&self, iter: &impl Iterator, len: u32) -> bool {
        HONEST && fits(iter, len)
    }

    #[inline(always)]
    pub fn strips<I: Iterator>(self, iter: I) -> Countdown<I, HONEST> {
        Countdown {
            iter,
            left: 0,
            fits: false,
            has_ended: false,
        }
    }
}

pub struct Countdown<I, const HONEST: bool> {
    iter: I,
    left: u32,
    /// The rest fits this strip. Where that is a constant, the loop folds back to its source.
    fits: bool,
    has_ended: bool,
}

impl<I: Iterator, const HONEST: bool> Strips for Countdown<I, HONEST> {
    type Item = I::Item;

    #[inline(always)]
    fn begin(&mut self, pace: &Pace) {
        self.left = pace.strip_len();
        self.fits = HONEST && fits(&self.iter, self.left);
    }

    #[inline(always)]
    fn next(&mut self) -> Option<I::Item> {
        if self.left == 0 && !self.fits {
            return None;
        }
        self.left = self.left.wrapping_sub(1);
        let item = self.iter.next();
        self.has_ended = item.is_none();
        item
    }

    #[inline(always)]
    fn is_last(&self) -> bool {
        self.has_ended
    }
}
