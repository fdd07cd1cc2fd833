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

/// Work that polls through a stored handle.
struct Source {
    cancel: Cancel,
}

impl Source {
    /// It has the name of a method that never polls.
    #[cancellable(handle = self.cancel)]
    fn get(&self, me: &mut Worker, round: u32) {
        for _ in me.trips(round) {
            me.step();
        }
    }
}

#[cancellable]
fn exchange_from(cancel: Cancel, source: &Source, me: &mut Worker, round: u32) {
    thread::sync_threads();
    source.get(me, round);
    me.post();
    thread::sync_threads();
    me.take();
}

patterns! {
    #[cancellable]
    fn helper_with_stored_handle(me) {
        let source = Source { cancel: handle!() };
        for round in me.rounds() {
            exchange_from(handle!(), &source, me, round);
            me.record(round);
        }
    }

    #[cancellable]
    fn helper_that_never_polls(me) {
        for round in me.rounds() {
            for _ in me.trips(round) {
                me.step();
            }
            exchange(Cancel::NEVER, me, 0..0, Worker::absorb);
            me.record(round);
        }
    }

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
