//! Threads that stop the job themselves, while the others go on to a barrier or a warp collective.

use cancel_device::{cancellable, fail, finish};
use kernel_prelude::{thread, warp};

use super::worker::gives_up;

patterns! {
    #[cancellable(result = u32)]
    fn finish_before_barrier(me) {
        for round in me.rounds() {
            for _ in me.trips(round) {
                me.step();
            }
            let is_over = round == me.rounds && gives_up(me.thread);
            thread::sync_threads();
            if is_over {
                finish!(me.thread);
            }
            unsafe { *me.mine = me.value };
            thread::sync_threads();
            me.take();
            me.record(round);
        }
    }

    #[cancellable]
    fn fail_before_shuffle(me) {
        for round in me.rounds() {
            for _ in me.trips(round) {
                me.step();
            }
            if round == me.rounds && gives_up(me.thread) {
                fail!(me.thread);
            }
            me.absorb(unsafe { warp::warp_shuffle_xor(u32::MAX, me.value, 1, 32) }.0);
            me.record(round);
        }
    }
}
