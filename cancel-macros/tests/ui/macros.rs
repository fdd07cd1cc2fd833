use cancel_device::portable::*;
use cancel_device::{abort, cancellable, fail, finish, handle, meet, poll, progress};

#[kernel]
fn without_the_attribute() {
    finish!();
}

#[cancellable]
#[kernel]
fn around_a_plain_function() {
    fn inner() {
        fail!(1);
    }
}

#[cancellable]
#[kernel]
fn wrong_arguments() {
    meet!();
    meet!(grid);
    poll!(1);
    handle!(cancel);
    progress!();
    fail!();
    abort!(1, "why");
    finish!(1, 2);
}

fn main() {}
