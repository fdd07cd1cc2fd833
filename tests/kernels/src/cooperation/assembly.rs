//! Collectives in inline assembly, where the attribute reads them.

use core::arch::asm;

use cancel_device::cancellable;

shapes! {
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
}
