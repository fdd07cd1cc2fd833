//! Helpers that the tests call from another crate.

use cancel_device::{Cancel, cancellable, fail, finish};

use crate::Trace;

/// Records `0..n`.
#[cancellable]
pub fn count(cancel: Cancel, trace: &Trace, n: u32) {
    for i in 0..n {
        trace.write(i);
    }
}

/// Finishes with the first number that is `wanted`, or fails with `n` if none below that is.
#[cancellable]
pub fn search(cancel: Cancel<u32>, n: u32, wanted: impl Fn(u32) -> bool) -> ! {
    for i in 0..n {
        if wanted(i) {
            finish!(i);
        }
    }
    fail!(n)
}
