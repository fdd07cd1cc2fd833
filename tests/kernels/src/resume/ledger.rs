//! Kernels whose blocks keep their own record, to set beside the block report.

use cancel_device::{Cancel, cancellable, finish, handle};
use kernel_prelude::{atomic_add, kernel, thread};

use super::churn;

#[inline(always)]
fn block_number() -> u32 {
    let plane = thread::block_idx_y() + thread::grid_dim_y() * thread::block_idx_z();
    thread::block_idx_x() + thread::grid_dim_x() * plane
}

/// Counts the block's threads that start and those that end. Some return early, the others work for
/// uneven times, and the third word keeps that work from being optimised away.
#[cancellable]
unsafe fn sign(cancel: Cancel, records: *mut [u32; 3], rounds: u32, meets: bool) {
    let record = unsafe { records.add(block_number() as usize) }.cast::<u32>();
    let arrival = unsafe { atomic_add(record, 1) };
    let me = thread::thread_idx_x();
    if me % 7 != 3 {
        let mut x = churn(handle!(), arrival, rounds / (1 + (me + block_number()) % 3));
        if meets {
            thread::sync_threads();
            x = churn(handle!(), x, rounds / 2);
        }
        unsafe { record.add(2).write_volatile(x) };
    }
    unsafe { atomic_add(record.add(1), 1) };
}

macro_rules! signing {
    ($($name:ident($($option:tt)*), meets = $meets:literal;)*) => {$(
        #[cancellable($($option)*)]
        #[kernel]
        pub unsafe fn $name(records: *mut [u32; 3], rounds: u32) {
            unsafe { sign(handle!(), records, rounds, $meets) };
        }
    )*};
}

signing! {
    ledger_plain(report), meets = false;
    ledger_barrier(report), meets = true;
    ledger_block(report, block), meets = true;
    ledger_repeatable(repeatable), meets = true;
    ledger_between_blocks(stop = between_blocks), meets = true;
    ledger_between_launches(report, stop = between_launches), meets = false;
    ledger_absent(), meets = false;
}

macro_rules! finishing {
    ($($name:ident($($option:tt)*);)*) => {$(
        /// Each block, of one thread, counts its visit. Block number `last` then finishes the job.
        #[cancellable($($option)*)]
        #[kernel]
        pub unsafe fn $name(visits: *mut u8, last: u32) {
            unsafe { *visits.add(block_number() as usize) += 1 };
            if block_number() == last {
                finish!();
            }
        }
    )*};
}

finishing! {
    ledger_finish(report);
    ledger_finish_between_blocks(stop = between_blocks);
}
