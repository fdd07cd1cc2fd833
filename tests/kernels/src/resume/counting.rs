//! Kernels for the progress count.

use cancel_device::{cancellable, finish, handle, progress};
use kernel_prelude::{kernel, thread};

use super::churn;

/// Reports `units` for each lap, and counts the laps in each thread's first word as well.
#[cancellable]
#[kernel]
pub unsafe fn counting_laps(tallies: *mut [u32; 2], laps: u32, rounds: u32, units: u64) {
    let [done, x] = unsafe { &mut *tallies.add(thread::index_1d() as usize) };
    for _ in 0..laps {
        *x = churn(handle!(), *x, rounds);
        *done += 1;
        progress!(units);
    }
}

/// Finishes with the number of nonzero cells among every `stride`th. It takes one thread.
#[cancellable(result = u32)]
#[kernel]
pub unsafe fn counting_visited(cells: &[u32], stride: usize) {
    let mut visited = 0;
    for cell in cells.iter().step_by(stride) {
        visited += u32::from(*cell != 0);
    }
    finish!(visited);
}
