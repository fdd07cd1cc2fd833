use cancel_device::portable::*;
use cancel_device::{Cancel, cancellable};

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

    #[on_cut(thread::sync_threads())]
    for _ in 0..n {}

    #[on_cut(())]
    for i in 0..n {
        if i > 0 {
            thread::sync_threads();
        }
    }
}

#[cancellable]
fn in_a_helper(_cancel: Cancel, n: u32) {
    #[on_cut(block => ())]
    for _ in 0..n {}
}

fn main() {}
