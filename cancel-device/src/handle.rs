//! The handle through which a thread polls and stops its job.

use core::marker::PhantomData;

use crate::control::field;
use crate::signature::mark;
use crate::stop::Link;
use crate::{Pod, sys};

/// Lets a helper function poll for the kernel that calls it.
///
/// Give the helper a parameter of this type and [`#[cancellable]`](crate::cancellable). A kernel
/// passes [`handle!()`](crate::handle), and any other caller passes [`Cancel::NEVER`]. A helper
/// that calls [`finish!`](crate::finish) names the kernel's result type as `R`.
///
/// ```
/// use cancel_device::{Cancel, cancellable};
///
/// #[cancellable]
/// fn collatz_steps(cancel: Cancel, mut n: u64) -> u32 {
///     let mut steps = 0;
///     while n != 1 {
///         n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
///         steps += 1;
///     }
///     steps
/// }
///
/// assert_eq!(collatz_steps(Cancel::NEVER, 27), 111);
/// ```
pub struct Cancel<R = AnyResult> {
    pub(crate) link: Link,
    /// False under `#[no_poll]`, and in kernels that stop only between blocks or launches.
    pub(crate) polls: bool,
    /// The enclosing loop's iterations are known to be short, so loops within need not ramp up.
    pub(crate) brisk: bool,
    result: PhantomData<fn(R)>,
}

/// The result type of a [`Cancel`] that fits any kernel, and so cannot [`finish!`](crate::finish).
pub enum AnyResult {}

impl<R> Clone for Cancel<R> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Cancel<R> {}

impl<R> core::fmt::Debug for Cancel<R> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Cancel")
            .field("polls", &self.polls)
            .finish_non_exhaustive()
    }
}

impl<R> Cancel<R> {
    /// A handle that never stops, for plain kernels and CPU code. There is no job behind it, so
    /// `finish!`, `fail!` and `abort!` panic.
    pub const NEVER: Self = Self::new(Link::NONE, false);

    #[inline(always)]
    pub(crate) const fn new(link: Link, polls: bool) -> Self {
        Self {
            link,
            polls,
            brisk: false,
            result: PhantomData,
        }
    }

    /// The same handle with the result type that the callee asks for.
    #[doc(hidden)]
    #[inline(always)]
    pub fn lend<S: Accepts<R>>(self) -> Cancel<S> {
        self.retype()
    }

    #[inline(always)]
    pub(crate) fn retype<S>(self) -> Cancel<S> {
        Cancel {
            brisk: self.brisk,
            ..Cancel::new(self.link, self.polls)
        }
    }

    /// The handle for code under `#[no_poll]`.
    #[doc(hidden)]
    #[inline(always)]
    #[must_use]
    pub fn muted(self) -> Self {
        Self {
            polls: false,
            ..self
        }
    }

    /// What [`poll!`](crate::poll) does.
    #[doc(hidden)]
    #[inline(always)]
    pub fn poll(self) {
        self.link
            .leave_loop_if(self.polls && self.link.poll(sys::clock(0)));
    }

    /// Runs a loop's `#[on_cut]` code and leaves.
    #[doc(hidden)]
    #[inline(always)]
    pub fn leave_after(self, save: impl FnOnce()) -> ! {
        sys::mark::<{ mark::BROKEN }>();
        save();
        self.link.leave()
    }

    /// What [`progress!`](crate::progress) does.
    #[doc(hidden)]
    #[inline(always)]
    pub fn progress(self, units: u64) {
        if self.link.has_job() {
            sys::mark::<{ mark::PROGRESS }>();
            // SAFETY: see `Link`.
            unsafe { sys::add_count(field!(self.link.launch.device, DeviceWords.progress), units) };
        }
    }
}

/// A `Cancel<Self>` can be made from a `Cancel<R>`.
#[diagnostic::on_unimplemented(
    message = "this helper wants a `Cancel<{Self}>`, but the result type here is `{R}`",
    note = "give the kernel `#[cancellable(result = {Self})]`, and each helper between them a `Cancel<{Self}>`"
)]
pub trait Accepts<R> {}

#[diagnostic::do_not_recommend]
impl<R: Pod> Accepts<R> for R {}
#[diagnostic::do_not_recommend]
impl<R> Accepts<R> for AnyResult {}
