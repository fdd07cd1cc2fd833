use cancel_device::portable::*;
use cancel_device::{cancellable, poll};

#[cancellable]
#[kernel]
fn misplaced(n: u32) {
    #[no_poll]
    let _twice = 2 * n;
    #[no_poll]
    n.count_ones();
    #[on_cut(())]
    {}
    #[cancellable]
    for _ in 0..n {}
    let _closure = #[on_cut(())] || n;
}

#[cancellable]
#[kernel]
fn with_arguments(n: u32) {
    #[no_poll(always)]
    for _ in 0..n {}
    let _closure = #[cancellable(every = 1)] || n;
}

#[cancellable(stop = between_blocks)]
#[kernel]
fn poll_under_stop() {
    poll!();
}

fn main() {}
