//! Barriers and collectives in inline assembly.

use core::arch::asm;

use cancel_device::cancellable;
use kernel_prelude::{thread, warp};

patterns! {
    #[cancellable]
    fn assembly_shuffle(me) {
        for round in me.rounds() {
            for _ in me.trips(round) {
                me.step();
            }
            let theirs;
            unsafe {
                asm!("shfl.sync.bfly.b32 {}, {}, 1, 31, 0xffffffff;", out(reg32) theirs, in(reg32) me.value);
            }
            me.absorb(theirs);
            me.record(round);
        }
    }

    #[cancellable]
    fn assembly_mma(me) {
        for round in me.rounds() {
            for _ in me.trips(round) {
                me.step();
            }
            let (even, odd): (u32, u32);
            unsafe {
                asm!(
                    "mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {{{0}, {1}}}, {{{2}}}, {{{2}}}, {{{3}, {3}}};",
                    out(reg32) even, out(reg32) odd, in(reg32) me.value, in(reg32) 0u32,
                );
            }
            me.absorb(even + odd);
            me.record(round);
        }
    }

    // The first eight lanes each name a row of four words, and every lane gets one word.
    #[cancellable]
    fn assembly_ldmatrix(me) {
        for round in me.rounds() {
            for _ in me.trips(round) {
                me.step();
            }
            me.post();
            let (row, theirs): (_, u32);
            row = me.slot((me.thread & !31) + (7 - me.thread % 8) * 4);
            unsafe {
                warp::sync_warp(u32::MAX);
                asm!("ldmatrix.sync.aligned.m8n8.x1.b16 {{{}}}, [{}];", out(reg32) theirs, in(reg64) row);
                warp::sync_warp(u32::MAX);
            }
            me.absorb(theirs);
            me.record(round);
        }
    }

    // Two warps trade at a barrier of their own, while the others wait for the whole block.
    #[cancellable]
    fn partial_barrier(me) {
        if me.thread < 64 {
            for _ in me.trips(1) {
                me.step();
            }
            for _ in 0..me.work / 8 + 1 {
                me.post();
                unsafe { asm!("bar.sync 1, 64;") };
                me.absorb(unsafe { *me.slot(me.thread ^ 32) });
                unsafe { asm!("bar.sync 1, 64;") };
            }
            me.post();
        }
        thread::sync_threads();
        me.absorb(unsafe { *me.slot(me.thread % 64) });
        me.record(1);
    }

    // The first two warps hand their values to the other two, and do not wait for them to arrive.
    #[cancellable]
    fn producers_and_consumers(me) {
        for round in me.rounds() {
            for _ in me.trips(round) {
                me.step();
            }
            if me.thread < 64 {
                if round > 1 {
                    unsafe { asm!("bar.sync 2, 128;") };
                }
                me.post();
                unsafe { asm!("bar.arrive 1, 128;") };
            } else {
                unsafe { asm!("bar.sync 1, 128;") };
                me.absorb(unsafe { *me.slot(me.thread - 64) });
                if round < me.rounds {
                    unsafe { asm!("bar.arrive 2, 128;") };
                }
            }
            me.record(round);
        }
    }
}
