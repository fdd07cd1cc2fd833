use cancel_device::portable::*;
use cancel_device::cancellable;

#[cancellable]
#[kernel]
fn misused(n: u32) {
    #[on_cut(warp => ())]
    for _ in 0..n {}

    #[no_poll]
    {
        #[on_cut(())]
        for _ in 0..n {}
    }
}

fn main() {}
