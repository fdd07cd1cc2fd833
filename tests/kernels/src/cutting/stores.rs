//! Stores that the optimiser would drop or move, if it did not know that a thread may leave.

use cancel_device::{Cancel, cancellable, handle};

use super::{churn, mix};

/// What a flag holds while its loop runs.
pub const BUSY: u32 = 7;

#[cancellable]
fn flag(cancel: Cancel, flag: &mut u32, n: u32) {
    *flag = BUSY;
    let mut x = n;
    for _ in 0..n {
        x = mix(x);
    }
    *flag = x << 8;
}

#[cancellable]
fn pairs(cancel: Cancel, first: &mut u32, second: &mut u32, n: u32) {
    let mut x = 0;
    for _ in 0..u32::MAX {
        #[no_poll]
        {
            *first += 1;
            x = churn(x, n);
            *second += 1 + u32::from(x == 1);
        }
    }
}

#[cancellable(every = 1)]
fn counts(cancel: Cancel, plain: &mut u32, volatile: *mut u32) {
    for done in 1..u32::MAX {
        *plain += 1;
        unsafe { volatile.write_volatile(done) };
    }
}

announcing! {
    #[cancellable]
    fn flag_through_pointer(cells, n) {
        *cells = BUSY;
        let mut x = n;
        for _ in 0..n {
            x = mix(x);
        }
        *cells = x << 8;
    }

    #[cancellable]
    fn flag_through_reference(cells, n) {
        flag(handle!(), &mut *cells, n);
    }

    #[cancellable]
    fn region_through_pointers(cells, n) {
        let mut x = 0;
        for _ in 0..u32::MAX {
            #[no_poll]
            {
                *cells += 1;
                x = churn(x, n);
                *cells.add(1) += 1 + u32::from(x == 1);
            }
        }
    }

    #[cancellable]
    fn region_through_references(cells, n) {
        pairs(handle!(), &mut *cells, &mut *cells.add(1), n);
    }

    #[cancellable(every = 1)]
    fn every_through_pointers(cells, _n) {
        for done in 1..u32::MAX {
            *cells += 1;
            cells.add(1).write_volatile(done);
        }
    }

    #[cancellable]
    fn every_through_reference(cells, _n) {
        counts(handle!(), &mut *cells, cells.add(1));
    }

    #[cancellable]
    fn volatile_stores(cells, n) {
        let mut x = 0;
        for done in 1..u32::MAX {
            cells.write_volatile(done);
            x = churn(x, n);
            cells.add(1).write_volatile(done + u32::from(x == 1));
        }
    }
}
