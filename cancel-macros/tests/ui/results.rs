use cancel_device::portable::*;
use cancel_device::{Cancel, cancellable, fail, finish, handle, progress};

#[cancellable(result = u32)]
#[kernel]
fn another_type(n: u64) {
    finish!(n);
}

#[cancellable(result = u32)]
#[kernel]
fn bare() {
    finish!();
}

#[cancellable]
#[kernel]
fn no_result(n: u32) {
    finish!(n);
}

#[cancellable]
fn helper_without_a_result(_cancel: Cancel, n: u32) {
    finish!(n);
}

#[cancellable]
fn finishes(_cancel: Cancel<u32>) {}

#[cancellable(result = u64)]
#[kernel]
fn helper_with_another_result() {
    finishes(handle!());
}

#[cancellable]
#[kernel]
fn code_and_units(n: i64) {
    progress!(n);
    fail!("overflow");
}

fn main() {}
