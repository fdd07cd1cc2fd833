//! A search for long Collatz sequences.

use cancel_device::{cancellable, finish, grid_stride};
use kernel_prelude::kernel;

/// Finishes with a number that takes at least `wanted` steps to reach 1. It may take for ever.
///
/// # Safety
/// It has no conditions.
#[cancellable(result = u64)]
#[kernel]
pub unsafe fn collatz(wanted: u32) {
    for index in grid_stride(usize::MAX) {
        let start = index as u64 + 1;
        if steps(start).is_some_and(|steps| steps >= wanted) {
            finish!(start);
        }
    }
}

/// How many steps `n` takes to reach 1, unless it outgrows 64 bits on the way.
pub fn steps(mut n: u64) -> Option<u32> {
    let mut steps = 0;
    while n > 1 {
        if n >= u64::MAX / 3 {
            return None;
        }
        n = if n & 1 == 0 { n / 2 } else { 3 * n + 1 };
        steps += 1;
    }
    Some(steps)
}
