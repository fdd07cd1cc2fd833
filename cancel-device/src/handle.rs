//! The handle through which a thread polls and stops its job.

use core::marker::PhantomData;

use crate::by_hand::NoPoll;
use crate::control::field;
use crate::{Pod, hooks, sys};

/// Lets a helper function use `finish!` and the other macros, for the kernel that calls it.
///
/// Give the helper a parameter of this type and [`#[cancellable]`](crate::cancellable). A kernel
/// passes [`handle!()`](crate::handle), and any other caller passes [`Cancel::NEVER`]. A helper
/// that calls [`finish!`](crate::finish) names the kernel's result type as `R`.
///
/// On a GPU a function's loops poll without any of this. The CPU executor stops only those of
/// annotated functions.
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
    pub(crate) has_job: bool,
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
            .field("has_job", &self.has_job)
            .finish()
    }
}

impl<R> Cancel<R> {
    /// A handle that never stops, for plain kernels and CPU code. Nothing polls in a helper that is
    /// given it. There is no job behind it, so `finish!`, `fail!` and `abort!` panic.
    pub const NEVER: Self = Self::new(false);

    #[inline(always)]
    const fn new(has_job: bool) -> Self {
        Self {
            has_job,
            result: PhantomData,
        }
    }

    /// The same handle with the result type that the callee asks for.
    #[doc(hidden)]
    #[inline(always)]
    pub fn lend<S: Accepts<R>>(self) -> Cancel<S> {
        Cancel::new(self.has_job)
    }

    /// Begins a helper, which keeps the result until it returns.
    #[doc(hidden)]
    #[inline(always)]
    pub fn enter_helper(self) -> Option<NoPoll> {
        // Or the helper's stores could be moved out of its caller's loop.
        hooks::keep_stores();
        (!self.has_job).then(NoPoll::begin)
    }

    /// What [`progress!`](crate::progress) does.
    #[doc(hidden)]
    #[inline(always)]
    pub fn progress(self, units: u64) {
        if self.has_job {
            hooks::note_progress();
            let device = hooks::link().launch.device;
            // SAFETY: see `Link`.
            unsafe { sys::add_count(field!(device, DeviceWords.counters.progress), units) };
        }
    }
}

/// Begins a kernel. Returns the thread's handle if it is to run.
#[inline(always)]
pub fn enter<R: PlainData, const OPTIONS: u32>() -> Cancel<R> {
    hooks::enter::<R, OPTIONS>();
    Cancel::new(true)
}

/// What a kernel's `result` must be.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's result, since it is not plain data",
    note = "a result is `bytemuck::Pod`: a number, an array, or a `#[repr(C)]` struct without padding that derives it"
)]
pub trait PlainData {}

#[diagnostic::do_not_recommend]
impl<T: Pod> PlainData for T {}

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
