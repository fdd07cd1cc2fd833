//! Barriers in a kernel's own text.

use cancel_device::cancellable;
use kernel_prelude::thread;

use super::worker::passes;

/// Divergent loops between barriers, under the given options.
macro_rules! ring {
    ($name:ident $(, $($options:tt)*)?) => {
        patterns! {
            #[cancellable($($($options)*)?)]
            fn $name(me) {
                for round in me.rounds() {
                    for _ in me.trips(round) {
                        me.step();
                    }
                    thread::sync_threads();
                    for _ in 0..me.thread % 2 {
                        me.step();
                    }
                    me.post();
                    thread::sync_threads();
                    me.take();
                    me.record(round);
                }
            }
        }
    };
}

ring!(ring);
ring!(ring_by_block, block);
ring!(ring_polling_always, every = 1);

patterns! {
    #[cancellable]
    fn nested_and_sibling_loops(me) {
        for round in me.rounds() {
            // The uneven work first, so that threads reach the loop with barriers at different times.
            for _ in me.trips(round) {
                me.step();
            }
            for _ in 0..passes(me.work) {
                me.post();
                thread::sync_threads();
                me.take();
                thread::sync_threads();
            }
            let mut left = passes(me.work);
            while left > 0 {
                unsafe { *me.mine = me.value };
                thread::sync_threads();
                me.value = me.value.rotate_left(7) ^ unsafe { *me.theirs };
                thread::sync_threads();
                left -= 1;
            }
            me.record(round);
        }
    }

    #[cancellable]
    fn barriers_in_outermost_loop(me) {
        for _ in me.trips(1) {
            me.step();
        }
        for _ in 0..me.work {
            unsafe { *me.mine = me.value };
            thread::sync_threads();
            me.value = me.value.rotate_left(7) ^ unsafe { *me.theirs };
            thread::sync_threads();
        }
        me.record(1);
    }

    #[cancellable]
    fn tree_after_loop(me) {
        for _ in me.trips(1) {
            me.step();
        }
        me.post();
        thread::sync_threads();
        let mut half = 64;
        while half > 0 {
            if me.thread < half && me.thread + half < me.live.end {
                unsafe { *me.mine = (*me.mine).wrapping_add(*me.mine.add(half as usize)) };
            }
            thread::sync_threads();
            half /= 2;
        }
        me.absorb(unsafe { *me.slot(0) });
        me.record(1);
    }

    #[cancellable]
    fn barrier_votes(me) {
        for round in me.rounds() {
            for _ in me.trips(round) {
                me.step();
            }
            // Each kind of barrier is first after the work in turn. One thread decides `and` and `or`.
            let decides = me.thread + 1 == me.live.end;
            let verdict = match round % 3 {
                0 => thread::sync_threads_and(u32::from(!decides)),
                1 => thread::sync_threads_or(u32::from(decides)),
                _ => thread::sync_threads_count(me.value >> 31),
            };
            me.absorb(verdict);
            me.record(round);
        }
    }

    // The backend may copy the barrier into both sides of the branch, which parts a warp's lanes.
    #[cancellable]
    fn barrier_after_branch(me) {
        let mut sum = me.value;
        for r in 0..me.work {
            if me.thread == 0 {
                unsafe { *me.slot(r & 1) = r };
            }
            thread::sync_threads();
            sum = sum.wrapping_mul(31).wrapping_add(unsafe { *me.slot(r & 1) });
        }
        me.value = sum;
        me.record(1);
    }

    // No barrier keeps the warps together, so the warp that polls for the block may exit before the others.
    #[cancellable(block)]
    fn apart_by_block(me) {
        for round in me.rounds() {
            for _ in me.trips(round) {
                me.step();
            }
            me.record(round);
        }
    }
}
