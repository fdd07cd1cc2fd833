//! Code that a thread runs whole, or not at all. Each kernel goes on until it is stopped.

use cancel_device::{Cancel, cancellable, handle};
use kernel_prelude::{atomic_cas, thread};

use super::{churn, mix};

/// The cell that is a lock. The first two count the starts and the ends of the code in question.
pub const LOCK: usize = 2;
/// The words in each of the three values that [`fixed_copy`] has.
pub const COPIED: usize = 2048;

#[inline(always)]
unsafe fn count(cell: *mut u32, by: u32) {
    unsafe { cell.write_volatile(cell.read_volatile() + by) };
}

/// Counts its start, works, and counts its end.
#[inline(never)]
unsafe fn section(cells: *mut u32, n: u32) {
    unsafe {
        count(cells, 1);
        count(cells.add(1), 1 + u32::from(churn(n, n) == 1));
    }
}

#[cancellable]
unsafe fn annotated_section(cancel: Cancel, cells: *mut u32, n: u32) {
    unsafe { count(cells, 1) };
    let mut x = n;
    for _ in 0..n {
        x = mix(x);
    }
    unsafe { count(cells.add(1), 1 + u32::from(x == 1)) };
}

#[cancellable]
unsafe fn with_lock(cancel: Cancel, lock: *mut u32, locked: impl FnOnce()) {
    #[no_poll]
    {
        while unsafe { atomic_cas(lock, 0, 1) } != 0 {}
        locked();
        unsafe { atomic_cas(lock, 1, 0) };
    }
}

announcing! {
    #[cancellable]
    fn callee_under_no_poll(cells, n) {
        loop {
            #[no_poll]
            section(cells, n);
        }
    }

    #[cancellable]
    fn stored_handle_under_no_poll(cells, n) {
        let stored = handle!();
        loop {
            #[no_poll]
            annotated_section(stored, cells, n);
        }
    }

    #[cancellable]
    fn helper_given_never(cells, n) {
        loop {
            annotated_section(Cancel::NEVER, cells, n);
        }
    }

    #[cancellable]
    fn closure_under_no_poll(cells, n) {
        loop {
            with_lock(handle!(), cells.add(LOCK), || {
                count(cells, 1);
                let mut x = n;
                for _ in 0..n {
                    x = mix(x);
                }
                count(cells.add(1), 1 + u32::from(x == 1));
            });
        }
    }

    #[cancellable]
    fn spin_lock(cells, n) {
        loop {
            while atomic_cas(cells.add(LOCK), 0, 1) != 0 {}
            thread::device_fence();
            section(cells, n);
            thread::device_fence();
            atomic_cas(cells.add(LOCK), 1, 0);
        }
    }

    // The same code with nothing to keep it whole.
    #[cancellable]
    fn unprotected(cells, n) {
        loop {
            section(cells, n);
        }
    }

    // Copies the second and the third value to the first, in turn.
    #[cancellable]
    fn fixed_copy(cells, _n) {
        let values = cells.cast::<[u32; COPIED]>();
        for turn in 0..usize::MAX {
            *values = *values.add(1 + turn % 2);
            thread::device_fence();
        }
    }
}
