//! Warp collectives in a kernel's own text.

use cancel_device::cancellable;
use kernel_prelude::{thread, warp};

const ALL: u32 = u32::MAX;

/// The lanes in this thread's half of its warp.
pub fn half_warp(thread: u32) -> u32 {
    0xffff << (thread & 16)
}

patterns! {
    #[cancellable]
    fn block_sum(me) {
        for _ in me.trips(1) {
            me.step();
        }
        let mut sum = me.value;
        let mut delta = 16;
        while delta > 0 {
            sum = sum.wrapping_add(unsafe { warp::warp_shuffle_down(ALL, sum, delta, 32) }.0);
            delta /= 2;
        }
        if warp::lane_id() == 0 {
            unsafe { *me.mine = sum };
        }
        thread::sync_threads();
        let sums = me.live.clone().step_by(32).map(|leader| unsafe { *me.slot(leader) });
        me.absorb(sums.fold(0, u32::wrapping_add));
        me.record(1);
    }

    #[cancellable]
    fn shuffles(me) {
        for round in me.rounds() {
            for _ in me.trips(round) {
                me.step();
            }
            me.absorb(unsafe { warp::warp_shuffle_xor(ALL, me.value, 1, 32) }.0);
            me.absorb(unsafe { warp::warp_shuffle_idx(ALL, me.value, 2, 32) }.0);
            me.record(round);
        }
    }

    #[cancellable]
    fn half_warp_shuffles(me) {
        for round in me.rounds() {
            for _ in me.trips(round) {
                me.step();
            }
            me.absorb(unsafe { warp::warp_shuffle_xor(half_warp(me.thread), me.value, 1, 32) }.0);
            me.record(round);
        }
    }

    #[cancellable]
    fn warp_votes(me) {
        for round in me.rounds() {
            for _ in me.trips(round) {
                me.step();
            }
            // Each kind of vote is first after the work in turn. One lane decides `all` and `any`.
            let decides = warp::lane_id() == 2;
            let verdict = match round % 3 {
                0 => u32::from(unsafe { warp::warp_vote_all(ALL, !decides) }),
                1 => u32::from(unsafe { warp::warp_vote_any(ALL, decides) }),
                _ => unsafe { warp::warp_vote_ballot(ALL, me.value >> 31 == 1) },
            };
            me.absorb(verdict);
            me.record(round);
        }
    }

    #[cancellable]
    fn warp_barriers(me) {
        for round in me.rounds() {
            for _ in me.trips(round) {
                me.step();
            }
            me.post();
            unsafe { warp::sync_warp(ALL) };
            me.absorb(unsafe { *me.slot(me.thread ^ 1) });
            me.record(round);
            unsafe { warp::sync_warp(ALL) };
        }
    }
}
