//! Stops that a thread starts itself: `finish!`, `fail!` and `abort!`.
//!
//! Each kind has its own claim and its own part of the host's record. One thread wins the claim
//! and writes that part alone, so it is never torn. The host ranks the kinds afterwards.

use crate::control::{FailureSite, SMALL_RESULT, field};
use crate::handle::Cancel;
use crate::stop::Link;
use crate::{Pod, grid, hooks, sys};

/// A value of this type can be the result of a job whose handle is a `Cancel<R>`.
#[diagnostic::on_unimplemented(
    message = "this `finish!` does not match the result type, `{R}`",
    note = "a kernel names it with `#[cancellable(result = T)]`, and a helper with a `Cancel<T>` parameter",
    note = "a bare `finish!()` has the type `()`"
)]
pub trait ResultOf<R> {}

#[diagnostic::do_not_recommend]
impl<R: Pod> ResultOf<R> for R {}

impl<R> Cancel<R> {
    /// From here to the exit nothing polls, or a cut could tear the record.
    #[inline(always)]
    fn begin_verdict<'a>(self) -> Link<'a> {
        assert!(
            self.has_job,
            "`Cancel::NEVER` has no job to finish, fail or abort"
        );
        hooks::begin_no_poll();
        hooks::note_verdict();
        hooks::link()
    }

    /// What [`finish!`](crate::finish) does.
    #[doc(hidden)]
    #[inline(always)]
    pub fn finish<V: ResultOf<R>>(self, value: V) -> ! {
        let link = self.begin_verdict();
        // A handle can be carried into a kernel with another result type.
        assert!(
            size_of::<V>() <= SMALL_RESULT || size_of::<V>() <= link.launch.result_bytes as usize,
            "this `Cancel` is another kernel's"
        );
        let host = link.launch.host;
        if claim(link, field!(link.launch.device, DeviceWords.found_claim)) {
            let slot: *mut V = field!(host, HostRecord.verdicts.value);
            // SAFETY: the claim gives this thread the slot, which is large enough. `V` is some
            // kernel's result type, so its `TypeTag` has checked its alignment.
            unsafe {
                slot.write(value);
                sys::store_host(
                    field!(host, HostRecord.status.found),
                    size_of::<V>() as u32 + 1,
                );
            }
        }
        hooks::leave()
    }

    /// What [`fail!`](crate::fail) does.
    #[doc(hidden)]
    #[inline(always)]
    pub fn fail(self, code: u32, file: &'static str, line: u32) -> ! {
        let link = self.begin_verdict();
        let host = link.launch.host;
        if claim(link, field!(link.launch.device, DeviceWords.failure_claim)) {
            // SAFETY: the claim gives this thread the place.
            unsafe {
                write_place(
                    link,
                    field!(host, HostRecord.verdicts.failure),
                    code,
                    file,
                    line,
                );
                sys::store_host(field!(host, HostRecord.status.failed), 1);
            }
        }
        hooks::leave()
    }

    /// What [`abort!`](crate::abort) does.
    #[doc(hidden)]
    #[inline(always)]
    pub fn abort(self, code: u32, file: &'static str, line: u32) -> ! {
        let link = self.begin_verdict();
        let host = link.launch.host;
        if !claim(link, field!(link.launch.device, DeviceWords.abort_claim)) {
            // Leaving would release barriers, and trapping would tear the winner's record.
            loop {
                sys::sleep();
            }
        }
        // SAFETY: the claim gives this thread the place.
        unsafe {
            write_place(
                link,
                field!(host, HostRecord.verdicts.abort),
                code,
                file,
                line,
            );
            // The flag vouches for the place even if a fault elsewhere ends the kernel first.
            sys::fence_host();
            sys::store_host(field!(host, HostRecord.status.aborted), 1);
        }
        // A trap drops stores that are still on their way.
        sys::fence_host();
        sys::trap()
    }
}

/// Stops the job, and tells whether this thread is the first to claim `word`.
#[inline(always)]
fn claim(link: Link, word: *mut u32) -> bool {
    let is_first = link.claim(word);
    if is_first {
        link.publish();
    }
    is_first
}

/// # Safety
/// `place` must be valid, and written by no other thread.
#[inline(always)]
unsafe fn write_place(link: Link, place: *mut FailureSite, code: u32, file: &str, line: u32) {
    // SAFETY: the caller's promise.
    let place = unsafe { &mut *place };
    place.code = code;
    place.kernel = link.launch.kernel;
    place.line = line;
    place.block = grid::block_idx();
    place.thread = grid::thread_idx();
    place.file_len = file.len() as u32;
    let tail = &file.as_bytes()[file.len().saturating_sub(place.file.len())..];
    for (to, from) in place.file.iter_mut().zip(tail) {
        *to = *from;
        sys::keep_rolled();
    }
}
