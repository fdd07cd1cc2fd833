use cancel_device::portable::*;
use cancel_device::cancellable;

const WIDE: usize = 4;

#[cancellable(every = WIDE)]
#[kernel]
fn every_of_another_type(n: u32) {
    for _ in 0..n {}
}

fn main() {}
