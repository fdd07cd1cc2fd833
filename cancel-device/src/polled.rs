//! Lets the CPU executor stop `for_each`, `fold`, `sum` and other loops that belong to an iterator.

use crate::{Cancel, hooks};

/// Adds [`polled`](PollExt::polled) to every iterator.
pub trait PollExt: Iterator + Sized {
    /// Polls as items are taken, on the CPU executor, which can stop only the loops that the
    /// attribute sees. On a GPU every loop polls, and this compiles to nothing.
    ///
    /// Put it first in a chain, before any `filter`, so that it sees every item.
    ///
    /// ```
    /// use cancel_device::portable::*;
    /// use cancel_device::{PollExt, cancellable, handle};
    ///
    /// #[cancellable]
    /// #[kernel]
    /// pub unsafe fn norm(values: &[f32], out: *mut f32) {
    ///     let squares: f32 = values.iter().polled(handle!()).map(|v| v * v).sum();
    ///     unsafe { *out = squares };
    /// }
    /// ```
    #[inline(always)]
    fn polled(self, cancel: Cancel) -> Polled<Self> {
        Polled { iter: self, cancel }
    }
}

impl<I: Iterator> PollExt for I {}

/// The iterator that [`PollExt::polled`] returns.
#[derive(Clone)]
#[must_use = "iterators are lazy and do nothing unless consumed"]
pub struct Polled<I> {
    iter: I,
    cancel: Cancel,
}

impl<I> Polled<I> {
    #[inline(always)]
    fn loop_head(&self) {
        if self.cancel.has_job {
            hooks::loop_head();
        }
    }
}

impl<I: Iterator> Iterator for Polled<I> {
    type Item = I::Item;

    #[inline(always)]
    fn next(&mut self) -> Option<I::Item> {
        self.loop_head();
        self.iter.next()
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.iter.size_hint()
    }
}

impl<I: DoubleEndedIterator> DoubleEndedIterator for Polled<I> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<I::Item> {
        self.loop_head();
        self.iter.next_back()
    }
}

impl<I: ExactSizeIterator> ExactSizeIterator for Polled<I> {}
