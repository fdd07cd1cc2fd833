//! Jacobi's method for the steady heat of a square plate, which loses some to the air.

use cancel_device::{cancellable, finish, grid_stride};
use kernel_prelude::kernel;

/// How much a cell loses to the air, where 1 is what it exchanges with each neighbour.
pub const LOSS: f32 = 0.1;

/// The heat at which a cell is in balance with its source and its neighbours. The rim is cold.
#[inline(always)]
pub fn balance(heat: &[f32], sources: &[f32], side: usize, cell: usize) -> f32 {
    let (x, y) = (cell % side, cell / side);
    let left = if x > 0 { heat[cell - 1] } else { 0.0 };
    let right = if x + 1 < side { heat[cell + 1] } else { 0.0 };
    let above = if y > 0 { heat[cell - side] } else { 0.0 };
    let below = if y + 1 < side { heat[cell + side] } else { 0.0 };
    (sources[cell] + left + right + above + below) / (4.0 + LOSS)
}

/// One iteration, from `heat` to `next`. Sets `moved` if a cell changed by more than `tolerance`.
///
/// # Safety
/// `heat`, `sources` and `next` must each have `side` by `side` cells, and `moved` must be valid.
#[cancellable]
#[kernel]
pub unsafe fn relax(
    heat: &[f32],
    sources: &[f32],
    next: *mut f32,
    side: usize,
    tolerance: f32,
    moved: *mut u32,
) {
    for cell in grid_stride(heat.len()) {
        let balanced = balance(heat, sources, side, cell);
        // SAFETY: the cell is this thread's own.
        unsafe { *next.add(cell) = balanced };
        if (balanced - heat[cell]).abs() > tolerance {
            // SAFETY: all threads that write it write the same.
            unsafe { moved.write_volatile(1) };
        }
    }
}

/// Counts an iteration, and finishes with the count if nothing moved in it.
///
/// # Safety
/// Both pointers must be valid, and the launch must have one thread.
#[cancellable(result = u32)]
#[kernel]
pub unsafe fn check_convergence(moved: *mut u32, iterations: *mut u32) {
    // SAFETY: no other thread is running.
    let (moved, iterations) = unsafe { (&mut *moved, &mut *iterations) };
    *iterations += 1;
    if core::mem::take(moved) == 0 {
        finish!(*iterations);
    }
}
