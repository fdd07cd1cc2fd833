//! The entry points of cancel-device's slow path. `cargo xtask ptx` compiles them into
//! `cancel-ptx/src/slow_path.ptx`, from which `cancel-ptx` gives each module the ones that it calls.

#![no_std]

use cancel_device::control::{BlockWords, DeviceWords, HostRecord, Launch};
use cancel_device::{Job, Link};

/// Exports functions that take what makes a [`Job`], the ledger, the listed fields of the launch, and
/// their own parameters. The fields come by value, since a kernel's parameters are slow to read through a pointer.
macro_rules! with_link {
    ($($(#[$doc:meta])* fn $name:ident($link:ident $fields:tt $(, $arg:ident)*) -> $output:ty, $body:expr;)*) => {$(
        with_link!(@one $(#[$doc])* $name $link $fields [$($arg)*] $output, $body);
    )*};
    (@one $(#[$doc:meta])* $name:ident $link:ident [$($value:ident: $($field:ident).+),*] [$($arg:ident)*] $output:ty, $body:expr) => {
        $(#[$doc])*
        ///
        /// # Safety
        /// As for [`Link::new`].
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            device: *mut DeviceWords, host: *mut HostRecord, epoch: u32, block: *mut BlockWords, ledger: *mut u8
            $(, $value: u32)* $(, $arg: u32)*
        ) -> $output {
            #[allow(unused_mut)]
            let mut launch = Launch { device, host, epoch, ledger, ..Launch::NONE };
            $(launch.$($field).+ = $value;)*
            // SAFETY: the caller's promise.
            let $link = unsafe { Link::new(&launch, block) };
            $body
        }
    };
}

/// Exports functions whose first four parameters make a [`Job`].
macro_rules! with_job {
    ($(fn $name:ident($job:ident $(, $arg:ident)*) $body:block)*) => {$(
        /// Returns 1 if the method that it calls returns true.
        ///
        /// # Safety
        /// As for [`Job::new`].
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            device: *mut DeviceWords, host: *mut HostRecord, epoch: u32, block: *mut BlockWords $(, $arg: u32)*
        ) -> u32 {
            // SAFETY: the caller's promise.
            let $job = unsafe { Job::new(device, host, epoch, block) };
            u32::from($body)
        }
    )*};
}

with_link! {
    /// For a thread that has not started.
    fn __cancel_skip(link []) -> !, link.skip();
    /// For one that has.
    fn __cancel_leave(link []) -> !, link.leave();
    /// Returns 1 if the block is to run.
    fn __cancel_block_starts(
        link [
            options: options, mask: pace.sample.mask, value: pace.sample.value, ticket: step_ticket,
            count: step_count, slice_ns: slice_ns, resumes: resumes, trusted_until: trusted_until
        ],
        words
    ) -> u32, link.block_starts(words).into();
}

with_job! {
    fn __cancel_warp_starts(job, trusted_until, asks_job) {
        job.warp_starts(asks_job != 0, trusted_until)
    }

    fn __cancel_poll(job, is_due, yields) {
        job.poll(is_due != 0, yields != 0)
    }

    fn __cancel_poll_for_block(job, is_due, yields) {
        job.poll_for_block(is_due != 0, yields != 0)
    }

    fn __cancel_after_short_barrier(job) {
        job.after_short_barrier::<true>()
    }

    fn __cancel_after_short_unaligned_barrier(job) {
        job.after_short_barrier::<false>()
    }

    fn __cancel_after_short_ballot(job, mask) {
        job.after_short_ballot(mask)
    }

    fn __cancel_counted_barrier(job, id, count, waits) {
        job.counted_barrier(id, count, waits != 0)
    }
}

#[cfg(target_arch = "nvptx64")]
#[panic_handler]
fn trap(_: &core::panic::PanicInfo) -> ! {
    cancel_device::portable::trap()
}
