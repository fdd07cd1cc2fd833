//! The entry points of cancel-device's slow path. `cargo xtask ptx` compiles them into
//! `cancel-ptx/src/slow_path.ptx`, from which `cancel-ptx` gives each module the ones that it calls.

#![no_std]

use cancel_device::Link;
use cancel_device::control::{BlockWords, Launch};

/// Exports functions whose first two parameters make a [`Link`].
macro_rules! export {
    ($($(#[$doc:meta])* fn $name:ident($link:ident $(, $arg:ident)*) $(-> $output:ty)? $body:block)*) => {$(
        $(#[$doc])*
        ///
        /// # Safety
        /// As for [`Link::new`].
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(launch: &Launch, block: *mut BlockWords $(, $arg: u32)*) $(-> $output)? {
            // SAFETY: the caller's promise.
            let $link = unsafe { Link::new(launch, block) };
            $body
        }
    )*};
}

export! {
    /// Returns if the thread is to run.
    fn __cancel_enter_by_warp(link) {
        link.enter_by_warp();
    }

    /// Returns if the block is to run.
    fn __cancel_enter_by_block(link, words) {
        link.enter_by_block(words);
    }

    /// Leaves, or returns the next deadline.
    fn __cancel_gate(link, deadline) -> u32 {
        link.gate(deadline).unwrap_or_else(|| link.leave())
    }

    /// Returns the next deadline, which is odd if the thread must leave.
    fn __cancel_check(link, deadline) -> u32 {
        link.gate(deadline).map_or(1, |next| next & !1)
    }

    /// Returns 1 if the thread must leave.
    fn __cancel_poll(link) -> u32 {
        link.poll().into()
    }

    /// Does not return.
    fn __cancel_leave(link) {
        link.leave()
    }

    /// Returns if no thread of the block was cut.
    fn __cancel_after_short_barrier(link) {
        link.after_short_barrier::<true>();
    }

    /// The same, for lanes that may come from different barriers.
    fn __cancel_after_short_unaligned_barrier(link) {
        link.after_short_barrier::<false>();
    }

    /// Returns if no lane of `mask` was cut.
    fn __cancel_after_short_ballot(link, mask) {
        link.after_short_ballot(mask);
    }

    /// Returns once the warp has arrived, or if it `waits`, once all have.
    fn __cancel_counted_barrier(link, id, count, waits) {
        link.counted_barrier(id, count, waits != 0);
    }
}

#[cfg(target_arch = "nvptx64")]
#[panic_handler]
fn trap(_: &core::panic::PanicInfo) -> ! {
    cancel_device::portable::trap()
}
