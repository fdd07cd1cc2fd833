use cancel_device::portable::*;
use cancel_device::{cancellable, fail, finish, meet};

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
}

fn main() {}
