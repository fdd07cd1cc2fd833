use cancel_device::cancellable;
use cancel_device::portable::*;

const ZERO: u32 = 0;

#[cancellable(every = ZERO)]
#[kernel]
pub fn never_polls(n: u32) {
    for _ in 0..n {}
}
