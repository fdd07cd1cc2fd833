//! Kernels that are resumed block by block, or launch by launch. Each thread has one cell.

use core::mem::MaybeUninit;

use cancel_device::{Cancel, cancellable, handle, progress};
use kernel_prelude::{address_space, kernel, thread};

use super::{MOST_THREADS, churn, returns_early, trade, visit};

#[inline(always)]
unsafe fn own<'a>(cells: *mut u32) -> &'a mut u32 {
    unsafe { &mut *cells.add(thread::index_1d() as usize) }
}

#[cancellable]
fn alone(cancel: Cancel, rounds: u32) -> u32 {
    churn(
        handle!(),
        thread::index_1d(),
        rounds / (1 + thread::thread_idx_x() % 2),
    )
}

#[cancellable]
unsafe fn together(cancel: Cancel, shared: *mut u32, rounds: u32) -> u32 {
    let mut x = thread::index_1d();
    if returns_early() {
        return x;
    }
    for _ in 0..2 {
        x = churn(handle!(), x, rounds / 2);
        x = unsafe { trade(handle!(), shared, x) };
    }
    x
}

#[cancellable(repeatable)]
#[kernel]
pub unsafe fn resume_fill(cells: *mut u32, rounds: u32) {
    *unsafe { own(cells) } = visit(alone(handle!(), rounds));
}

#[cancellable(repeatable)]
#[kernel]
pub unsafe fn resume_fill_together(cells: *mut u32, rounds: u32) {
    #[address_space(shared)]
    static mut SHARED: MaybeUninit<[u32; MOST_THREADS]> = MaybeUninit::uninit();
    unsafe { *own(cells) = visit(together(handle!(), (&raw mut SHARED).cast(), rounds)) };
}

/// Also reports each block.
#[cancellable(stop = between_blocks)]
#[kernel]
pub unsafe fn resume_increment(cells: *mut u32, rounds: u32) {
    let cell = unsafe { own(cells) };
    *cell = cell.wrapping_add(visit(alone(handle!(), rounds)));
    if thread::thread_idx_x() == 0 {
        progress!(1);
    }
}

#[cancellable(stop = between_blocks)]
#[kernel]
pub unsafe fn resume_increment_together(cells: *mut u32, rounds: u32) {
    #[address_space(shared)]
    static mut SHARED: MaybeUninit<[u32; MOST_THREADS]> = MaybeUninit::uninit();
    let cell = unsafe { own(cells) };
    let value = unsafe { together(handle!(), (&raw mut SHARED).cast(), rounds) };
    *cell = cell.wrapping_add(visit(value));
}

/// One step of a simulation that updates its state in place.
#[cancellable(stop = between_launches)]
#[kernel]
pub unsafe fn resume_step(cells: *mut u32, rounds: u32) {
    #[address_space(shared)]
    static mut SHARED: MaybeUninit<[u32; MOST_THREADS]> = MaybeUninit::uninit();
    let cell = unsafe { own(cells) };
    *cell = churn(handle!(), *cell ^ thread::index_1d(), rounds);
    if !returns_early() {
        *cell = unsafe { trade(handle!(), (&raw mut SHARED).cast(), *cell) };
    }
}
