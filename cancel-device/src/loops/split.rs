//! The iterators that can be cut into pieces, each of which runs as the plain loop would.

use core::iter::{Copied, Enumerate, Rev, Skip, StepBy, Take};
use core::ops::{Range, RangeInclusive};
use core::slice;

use super::int::Int;
use super::pace::Pace;
use super::strip::{ByCountdown, Countdown, Strips};

/// An iterator with no effects, whose items can be made in strips with one exit each.
pub trait Splits: Iterator {
    type Strips: Strips<Item = Self::Item>;
    fn split(self) -> Self::Strips;
}

/// A range, whose strips are ranges.
pub struct SubRanges<T> {
    next: T,
    stop: T,
    end: T,
}

impl<T: Int> Splits for Range<T>
where
    Self: Iterator<Item = T>,
{
    type Strips = SubRanges<T>;

    #[inline(always)]
    fn split(self) -> SubRanges<T> {
        let Range { start, end } = self;
        SubRanges {
            next: start,
            stop: start,
            end: end.max(start),
        }
    }
}

impl<T: Int> Strips for SubRanges<T> {
    type Item = T;

    #[inline(always)]
    fn begin(&mut self, pace: &Pace) {
        self.next = self.stop;
        self.stop = self.next.toward(self.end, pace.strip_len());
    }

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        let item = self.next;
        if item >= self.stop {
            return None;
        }
        self.next = item.plus(T::ONE);
        Some(item)
    }

    #[inline(always)]
    fn is_last(&self) -> bool {
        self.stop == self.end
    }
}

/// A known number of evenly spaced integers.
pub struct Progression<T> {
    next: T,
    step: T,
    /// Items in this strip, and after it.
    left: u32,
    later: usize,
}

impl<T: Int> Progression<T> {
    #[inline(always)]
    pub fn new(next: T, step: T, len: usize) -> Self {
        Self {
            next,
            step,
            left: 0,
            later: len,
        }
    }
}

impl<T: Int> Strips for Progression<T> {
    type Item = T;

    #[inline(always)]
    fn begin(&mut self, pace: &Pace) {
        self.left = self.later.min(pace.strip_len() as usize) as u32;
        self.later -= self.left as usize;
    }

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        if self.left == 0 {
            return None;
        }
        self.left -= 1;
        let item = self.next;
        self.next = item.plus(self.step);
        Some(item)
    }

    #[inline(always)]
    fn is_last(&self) -> bool {
        self.later == 0
    }
}

/// Evenly spaced integers, from a range that may have too many to count in a `usize`.
///
/// Which of the two it is depends on the integer type alone, and so folds away. That must not
/// decide whether [`Splits`] applies: the loop's body may infer the type only later.
pub enum Spaced<I: Iterator> {
    Counted(Progression<I::Item>),
    Uncounted(Countdown<I, true>),
}

impl<I: Iterator<Item: Int>> Strips for Spaced<I> {
    type Item = I::Item;

    #[inline(always)]
    fn begin(&mut self, pace: &Pace) {
        match self {
            Self::Counted(items) => items.begin(pace),
            Self::Uncounted(items) => items.begin(pace),
        }
    }

    #[inline(always)]
    fn next(&mut self) -> Option<I::Item> {
        match self {
            Self::Counted(items) => items.next(),
            Self::Uncounted(items) => items.next(),
        }
    }

    #[inline(always)]
    fn is_last(&self) -> bool {
        match self {
            Self::Counted(items) => items.is_last(),
            Self::Uncounted(items) => items.is_last(),
        }
    }
}

/// An adaptor hides its step, but two items give it away. The length is exact for integers of up
/// to so many bytes.
macro_rules! spaced {
    ($($type:ty: $bytes:literal;)*) => {$(
        impl<T: Int> Splits for $type
        where
            Self: Iterator<Item = T>,
        {
            type Strips = Spaced<Self>;

            #[inline(always)]
            fn split(mut self) -> Spaced<Self> {
                if size_of::<T>() > $bytes {
                    return Spaced::Uncounted(ByCountdown.strips(self));
                }
                let len = self.size_hint().0;
                let first = self.next().unwrap_or(T::ONE);
                let step = self.next().unwrap_or(first).minus(first);
                Spaced::Counted(Progression::new(first, step, len))
            }
        }
    )*};
}

spaced! {
    Rev<Range<T>>: 8;
    StepBy<Range<T>>: 8;
    StepBy<RangeInclusive<T>>: 4;
}

/// An inclusive range, whose end may be its type's greatest value.
pub struct Inclusive<T> {
    next: T,
    last: T,
    left: u32,
    is_last: bool,
}

impl<T: Int> Splits for RangeInclusive<T>
where
    Self: Iterator<Item = T>,
{
    type Strips = Inclusive<T>;

    #[inline(always)]
    fn split(self) -> Inclusive<T> {
        let is_last = self.is_empty();
        let (next, last) = self.into_inner();
        Inclusive {
            next,
            last,
            left: 0,
            is_last,
        }
    }
}

impl<T: Int> Strips for Inclusive<T> {
    type Item = T;

    #[inline(always)]
    fn begin(&mut self, pace: &Pace) {
        if !self.is_last {
            let stop = self.next.toward(self.last, pace.strip_len() - 1);
            self.left = stop.above(self.next) + 1;
            self.is_last = stop == self.last;
        }
    }

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        if self.left == 0 {
            return None;
        }
        self.left -= 1;
        let item = self.next;
        self.next = item.plus(T::ONE);
        Some(item)
    }

    #[inline(always)]
    fn is_last(&self) -> bool {
        self.is_last
    }
}

/// An iterator whose clone yields the same items, whose length is its `size_hint`, and whose `nth`
/// and `nth_back` take a few instructions.
pub trait Seekable: DoubleEndedIterator + Clone {}

/// Each strip is a clone with its back cut off.
pub struct Clones<I> {
    strip: I,
    rest: I,
    is_last: bool,
}

impl<I: Seekable> Strips for Clones<I> {
    type Item = I::Item;

    #[inline(always)]
    fn begin(&mut self, pace: &Pace) {
        let (len, taken) = (self.rest.size_hint().0, pace.strip_len() as usize);
        self.strip = self.rest.clone();
        self.is_last = len <= taken;
        if !self.is_last {
            self.strip.nth_back(len - taken - 1);
            self.rest.nth(taken - 1);
        }
    }

    #[inline(always)]
    fn next(&mut self) -> Option<I::Item> {
        self.strip.next()
    }

    #[inline(always)]
    fn is_last(&self) -> bool {
        self.is_last
    }
}

macro_rules! seekable {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<$($generics)*> Seekable for $type where Self: DoubleEndedIterator {}

        impl<$($generics)*> Splits for $type
        where
            Self: Seekable,
        {
            type Strips = Clones<Self>;

            #[inline(always)]
            fn split(self) -> Clones<Self> {
                Clones { strip: self.clone(), rest: self, is_last: false }
            }
        }
    )*};
}

seekable! {
    [T] slice::Iter<'_, T>;
    [T] slice::Chunks<'_, T>;
    [T] slice::ChunksExact<'_, T>;
    [T] slice::Windows<'_, T>;
    [I: Seekable] Copied<I>;
    [I: Seekable] Enumerate<I>;
    [I: Seekable] Rev<I>;
    [I: Seekable] Skip<I>;
    [I: Seekable] Take<I>;
}

/// A mutable slice, whose strips are its pieces.
pub struct Pieces<'a, T> {
    strip: slice::IterMut<'a, T>,
    rest: &'a mut [T],
}

impl<'a, T> Splits for slice::IterMut<'a, T> {
    type Strips = Pieces<'a, T>;

    #[inline(always)]
    fn split(self) -> Pieces<'a, T> {
        Pieces {
            strip: Self::default(),
            rest: self.into_slice(),
        }
    }
}

impl<'a, T> Strips for Pieces<'a, T> {
    type Item = &'a mut T;

    #[inline(always)]
    fn begin(&mut self, pace: &Pace) {
        let all = core::mem::take(&mut self.rest);
        let (strip, rest) = all.split_at_mut(all.len().min(pace.strip_len() as usize));
        (self.strip, self.rest) = (strip.iter_mut(), rest);
    }

    #[inline(always)]
    fn next(&mut self) -> Option<&'a mut T> {
        self.strip.next()
    }

    #[inline(always)]
    fn is_last(&self) -> bool {
        self.rest.is_empty()
    }
}
