//! Loops with `#[on_cut]`.

use core::mem::MaybeUninit;

use cancel_device::{cancellable, handle};
use kernel_prelude::{address_space, kernel, thread};

use super::{MOST_THREADS, churn, mix, returns_early, trade, visit};

/// Each thread saves how many values of its sequence it has seen, and the greatest of them.
#[cancellable]
#[kernel]
pub unsafe fn saving_best(saved: *mut [u32; 2], len: u32) {
    let saved = unsafe { &mut *saved.add(thread::index_1d() as usize) };
    let (mut x, mut best) = (thread::index_1d(), 0);
    #[on_cut(*saved = [seen, best])]
    for seen in 0..len {
        x = mix(x);
        best = best.max(x);
    }
    *saved = [len, best];
}

/// As [`saving_best`] for sequences of uneven lengths. A barrier follows, after which the block's
/// first thread writes the best of all.
#[cancellable]
#[kernel]
pub unsafe fn saving_best_of_block(saved: *mut [u32; 2], len: u32, of_block: *mut u32) {
    let me = thread::index_1d() as usize;
    let len = len / (1 + me as u32 % 2);
    let (mut x, mut best) = (me as u32, 0);
    #[on_cut(unsafe { *saved.add(me) = [seen, best] })]
    for seen in 0..len {
        x = mix(x);
        best = best.max(x);
    }
    unsafe { *saved.add(me) = [len, best] };
    thread::sync_threads();
    if thread::thread_idx_x() == 0 {
        for other in me..me + thread::block_dim_x() as usize {
            best = best.max(unsafe { (*saved.add(other))[1] });
        }
        unsafe { *of_block.add(thread::block_idx_x() as usize) = best };
    }
}

#[inline(always)]
fn place(lap: u32) -> u32 {
    lap * thread::grid_dim_x() * thread::block_dim_x() + thread::index_1d()
}

#[inline(always)]
unsafe fn add_visit(cells: *mut u32, lap: u32, value: u32) {
    let cell = unsafe { &mut *cells.add(place(lap) as usize) };
    *cell = cell.wrapping_add(visit(value));
}

/// A persistent grid-stride loop. Each thread goes on from the lap that it saved in `positions`.
#[cancellable]
#[kernel]
pub unsafe fn saving_walk(cells: *mut u32, rounds: u32, positions: *mut u32, laps: u32) {
    let position = unsafe { &mut *positions.add(thread::index_1d() as usize) };
    let mut lap = *position;
    #[on_cut(thread => *position = lap)]
    while lap < laps {
        // A cut between the two would show as a second visit.
        unsafe { add_visit(cells, lap, 0) };
        let value = churn(handle!(), place(lap), rounds);
        unsafe { *cells.add(place(lap) as usize) ^= value << 8 };
        lap += 1;
    }
    *position = laps;
}

/// As [`saving_walk`], with barriers in each lap.
#[cancellable]
#[kernel]
pub unsafe fn saving_walk_together(cells: *mut u32, rounds: u32, positions: *mut u32, laps: u32) {
    #[address_space(shared)]
    static mut SHARED: MaybeUninit<[u32; MOST_THREADS]> = MaybeUninit::uninit();
    let shared = (&raw mut SHARED).cast::<u32>();
    let (me, threads) = (
        thread::thread_idx_x() as usize,
        thread::block_dim_x() as usize,
    );
    let position = unsafe { &mut *positions.add(thread::index_1d() as usize) };
    let first = *position;
    #[on_cut(*position = lap)]
    for lap in first..laps {
        unsafe { *shared.add(me) = churn(handle!(), place(lap), rounds) };
        thread::sync_threads();
        unsafe { add_visit(cells, lap, *shared.add(threads - 1 - me)) };
        thread::sync_threads();
    }
    *position = laps;
}

/// As [`saving_walk_together`], with the barriers in a helper, and threads that take no part.
#[cancellable]
#[kernel]
pub unsafe fn saving_walk_with_helper(
    cells: *mut u32,
    rounds: u32,
    positions: *mut u32,
    laps: u32,
) {
    #[address_space(shared)]
    static mut SHARED: MaybeUninit<[u32; MOST_THREADS]> = MaybeUninit::uninit();
    let position = unsafe { &mut *positions.add(thread::index_1d() as usize) };
    let first = *position;
    if returns_early() {
        #[no_poll]
        for lap in first..laps {
            unsafe { add_visit(cells, lap, 0) };
        }
        *position = laps;
        return;
    }
    #[on_cut(block => *position = lap)]
    for lap in first..laps {
        let value = churn(handle!(), place(lap), rounds);
        unsafe {
            add_visit(
                cells,
                lap,
                trade(handle!(), (&raw mut SHARED).cast(), value),
            )
        };
    }
    *position = laps;
}
