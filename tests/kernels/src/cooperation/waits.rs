//! Blocks that wait for each other.

use cancel_device::cancellable;
use kernel_prelude::{atomic_cas, thread};

use super::worker::passes;

patterns! {
    // Each block waits for what the one before it records.
    #[cancellable]
    fn relay(me) {
        for round in me.rounds() {
            for _ in me.trips(round) {
                me.step();
            }
            if me.block > 0 && me.thread == me.live.start {
                let before = me.cell(me.block - 1, round);
                while unsafe { before.read_volatile() } == 0 {}
                me.absorb(unsafe { before.read_volatile() });
            }
            me.post();
            thread::sync_threads();
            me.take();
            me.record(round);
            thread::sync_threads();
        }
    }

    // A thread that was cut with the lock would leave it taken, and the others spinning.
    #[cancellable]
    fn locked(me) {
        for round in me.rounds() {
            for _ in me.trips(round) {
                me.step();
            }
            if me.thread == me.live.start {
                #[no_poll]
                {
                    while unsafe { atomic_cas(me.out, 0, 1) } != 0 {}
                    for _ in 0..passes(me.work) + 1 {
                        me.step();
                    }
                    unsafe { atomic_cas(me.out, 1, 0) };
                }
            }
            me.record(round);
        }
    }
}
