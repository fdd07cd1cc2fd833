//! Barriers and loops in annotated helpers.

use cancel_device::{Cancel, cancellable, handle};
use kernel_prelude::thread;

use super::worker::Worker;

/// Works on the value, and hands `combine` the partner's.
#[cancellable]
fn exchange<T: Copy, I: Iterator>(
    cancel: Cancel,
    me: &mut Worker,
    trips: I,
    combine: impl Fn(&mut Worker, T),
) {
    for _ in trips {
        me.step();
    }
    me.post();
    thread::sync_threads();
    combine(me, unsafe { *me.theirs.cast() });
    thread::sync_threads();
}

#[cancellable]
#[inline(never)]
fn exchange_out_of_line(cancel: Cancel, me: &mut Worker, round: u32) {
    exchange(cancel, me, me.trips(round), Worker::absorb);
}

shapes! {
    #[cancellable]
    fn generic_helper(me) {
        for round in me.rounds() {
            exchange(handle!(), me, me.trips(round), Worker::absorb);
            me.record(round);
        }
    }

    #[cancellable]
    fn helper_out_of_line(me) {
        for round in me.rounds() {
            exchange_out_of_line(handle!(), me, round);
            me.record(round);
        }
    }
}
