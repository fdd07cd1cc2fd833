use cancel_device::portable::*;
use cancel_device::{Cancel, cancellable, finish};

#[cancellable(block, block)]
#[kernel]
fn twice() {}

#[cancellable(every = 0)]
#[kernel]
fn zero() {}

#[cancellable(every = 2 + 2)]
#[kernel]
fn computed() {}

#[cancellable(every)]
#[kernel]
fn no_value() {}

#[cancellable(block = true)]
#[kernel]
fn value_for_a_flag() {}

#[cancellable(stop = never)]
#[kernel]
fn unknown_stop() {}

#[cancellable(stop = between_blocks, every = 4)]
#[kernel]
fn idle_beside_stop() {}

#[cancellable(handle = cancel)]
#[kernel]
fn handle_on_a_kernel() {}

#[cancellable(evry = 4, result = u32)]
#[kernel]
fn unknown_and_nothing_follows() {
    finish!(1u32);
}

#[cancellable(result = u32)]
fn result_on_a_helper(cancel: Cancel) {}

#[cancellable(block)]
fn block_on_a_helper(cancel: Cancel) {}

#[cancellable(handle = cancel)]
fn handle_beside_a_parameter(cancel: Cancel) {}

fn main() {}
