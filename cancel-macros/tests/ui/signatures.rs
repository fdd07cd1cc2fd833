use cancel_device::portable::*;
use cancel_device::{Cancel, cancellable, finish, handle};

#[cancellable]
fn neither_and_nothing_follows(n: u32) {
    for i in 0..n {
        unnamed(handle!());
        finish!(i);
    }
}

#[cancellable]
fn unnamed(_: Cancel) {}

#[cancellable]
const fn constant(_cancel: Cancel) {}

#[cancellable]
async fn asynchronous(_cancel: Cancel) {}

#[cancellable]
#[kernel]
fn kernel_with_a_handle(_cancel: Cancel) {}

#[cancellable]
#[kernel]
fn generic<T>(_value: T) {}

#[cancellable]
#[kernel]
fn returns() -> u32 {
    1
}

struct Walker;

impl Walker {
    #[cancellable]
    #[kernel]
    fn method(&self) {}
}

#[cancellable]
impl Walker {}

trait Walk {
    #[cancellable]
    fn required(&self, cancel: Cancel);
}

fn main() {}
