//! The entry points of cancel-device's slow path. `cargo xtask ptx` compiles them into
//! `cancel-ptx/src/slow_path.ptx`, from which `cancel-ptx` gives each module the ones that it calls.

#![no_std]

use cancel_device::control::{BlockWords, DeviceWords, HostRecord, Launch};
use cancel_device::{Answer, Link};

/// Exports functions that take the job's words, its epoch, the block's words, the ledger, the listed fields of the launch, and
/// their own parameters. The fields come by value, since a kernel's parameters are slow to read through a
/// pointer.
macro_rules! routines {
    ($(
        $(#[$attribute:meta])*
        fn $name:ident($link:ident [$($value:ident: $($field:ident).+),*] $(, $arg:ident)*) $(-> $output:ty)? $body:block
    )*) => {$(
        $(#[$attribute])*
        ///
        /// # Safety
        /// As for [`Link::new`].
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            device: *mut DeviceWords, host: *mut HostRecord, epoch: u32, block: *mut BlockWords, ledger: *mut u8
            $(, $value: u32)* $(, $arg: u32)*
        ) $(-> $output)? {
            #[allow(unused_mut)]
            let mut launch = Launch { device, host, epoch, ledger, ..Launch::NONE };
            $(launch.$($field).+ = $value.into();)*
            // SAFETY: the caller's promise.
            let $link = unsafe { Link::new(&launch, block) };
            $body
        }
    )*};
}

routines! {
    /// Returns only if the warp is to run.
    fn __cancel_enter_warp(link [trusted_until: trusted_until], asks_job) {
        link.skip_if_told();
        if !link.job().warp_starts(asks_job != 0, trusted_until) {
            link.skip()
        }
    }

    /// Returns 1 if the block is to run.
    fn __cancel_block_starts(
        link [
            options: options, mask: pace.sample.mask, value: pace.sample.value, ticket: step_ticket,
            count: step_count, slice_ns: slice_ns, resumes: resumes, trusted_until: trusted_until
        ],
        words
    ) -> u32 {
        link.block_starts(words).into()
    }

    /// For a thread that has started.
    fn __cancel_leave(link []) -> ! {
        link.leave()
    }

    /// Returns 1 if the thread must leave.
    fn __cancel_poll(link [], is_due, yields) -> u32 {
        link.job().poll(is_due != 0, yields != 0).into()
    }

    /// The same under the `block` option.
    fn __cancel_poll_for_block(link [], is_due, yields) -> u32 {
        link.job().poll_for_block(is_due != 0, yields != 0).into()
    }

    /// The same in a module that was finished for a sweep.
    fn __cancel_sweep_poll(link [stopper: stopper], is_due, yields) -> u32 {
        (link.is_chosen_poll() || link.job().poll(is_due != 0, yields != 0)).into()
    }

    /// The first half of a gate's poll, which gives an [`Answer`]. The halves call no other function,
    /// since every register of a call within a call would be lost to the kernel.
    fn __cancel_quick_poll(link [], is_due, yields) -> u32 {
        link.job().quick_poll(is_due != 0, yields != 0) as u32
    }

    /// The same under the `block` option.
    fn __cancel_quick_poll_for_block(link [], is_due, yields) -> u32 {
        link.job().quick_poll_for_block(is_due != 0, yields != 0) as u32
    }

    /// The second half, unless the answer was to go on. It returns only if the thread may. ptxas starts
    /// it with a YIELD, which must stay out of its callers.
    #[inline(never)]
    fn __cancel_finish_poll(link [], answer) {
        leave_if(link, answer == Answer::Leave as u32 || link.job().ask_and_relay())
    }

    /// For a thread that has heard its bell. It returns only if that was for another job.
    fn __cancel_heed_bell(link []) {
        leave_if(link, link.job().quick_poll(false, false) == Answer::Leave)
    }

    /// Returns only if the threads that a barrier missed had returned, and were not cut.
    fn __cancel_after_short_barrier(link []) {
        leave_if(link, link.job().after_short_barrier::<true>())
    }

    /// The same for lanes that may come from different barriers.
    fn __cancel_after_short_unaligned_barrier(link []) {
        leave_if(link, link.job().after_short_barrier::<false>())
    }

    /// The same for a ballot.
    fn __cancel_after_short_ballot(link [], mask) {
        leave_if(link, link.job().after_short_ballot(mask))
    }

    /// Stands in for a barrier with a thread count, and returns only if that was complete.
    fn __cancel_counted_barrier(link [], id, count, waits) {
        leave_if(link, link.job().counted_barrier(id, count, waits != 0))
    }
}

/// A whole poll, for recursive functions. It returns only if the thread may go on. It takes the launch by
/// its address and gives that back, so that the caller keeps nothing of ours in its stack frame.
///
/// # Safety
/// As for [`Link::new`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __cancel_poll_by_address(
    launch: &Launch,
    block: *mut BlockWords,
    is_due: u32,
    yields: u32,
) -> &Launch {
    // SAFETY: the caller's promise.
    let link = unsafe { Link::new(launch, block) };
    let answer = link.job().quick_poll(is_due != 0, yields != 0);
    if answer != Answer::GoOn {
        let &Launch {
            device,
            host,
            epoch,
            ledger,
            ..
        } = launch;
        // SAFETY: the caller's promise.
        unsafe { __cancel_finish_poll(device, host, epoch, block, ledger, answer as u32) };
    }
    launch
}

#[inline(always)]
fn leave_if(link: Link, must_leave: bool) {
    if must_leave {
        link.leave()
    }
}

#[cfg(target_arch = "nvptx64")]
#[panic_handler]
fn trap(_: &core::panic::PanicInfo) -> ! {
    cancel_device::portable::trap()
}
