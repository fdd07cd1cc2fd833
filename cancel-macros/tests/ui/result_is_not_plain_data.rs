use cancel_device::portable::*;
use cancel_device::{cancellable, finish};

#[derive(Clone, Copy)]
struct Hit(u32);

#[cancellable(result = Hit)]
#[kernel]
fn search() {
    finish!(Hit(1));
}

fn main() {}
