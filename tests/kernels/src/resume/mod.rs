//! Kernels whose work outlasts a stop.

#![allow(clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]

pub mod blockwise;
pub mod counting;
pub mod ledger;
pub mod saving;

use cancel_device::{Cancel, cancellable};
use kernel_prelude::{kernel, thread};

/// The largest block of the kernels that use shared memory.
pub const MOST_THREADS: usize = 128;

/// One round of work that no compiler can skip.
#[inline(always)]
pub fn mix(x: u32) -> u32 {
    (x ^ x >> 15).wrapping_mul(0x2c1b_3c6d).wrapping_add(1)
}

#[cancellable]
fn churn(cancel: Cancel, mut x: u32, rounds: u32) -> u32 {
    for _ in 0..rounds {
        x = mix(x);
    }
    x
}

/// Added to a cell, its low byte counts the visit.
#[inline(always)]
fn visit(value: u32) -> u32 {
    value << 8 | 1
}

/// Whether this thread is among those that return before the first barrier.
#[inline(always)]
fn returns_early() -> bool {
    thread::thread_idx_x().is_multiple_of(5)
}

/// Trades `value` through `shared` for that of another thread that has not returned early.
#[cancellable]
unsafe fn trade(cancel: Cancel, shared: *mut u32, value: u32) -> u32 {
    let me = thread::thread_idx_x();
    let other = if me + 35 < thread::block_dim_x() {
        me + 35
    } else {
        me % 5
    };
    unsafe { shared.add(me as usize).write_volatile(value) };
    thread::sync_threads();
    let theirs = unsafe { shared.add(other as usize).read_volatile() };
    thread::sync_threads();
    theirs
}

/// Holds up its stream until it is stopped.
#[cancellable]
#[kernel]
pub unsafe fn resume_hold() {
    loop {
        cancel_device::poll!();
    }
}
