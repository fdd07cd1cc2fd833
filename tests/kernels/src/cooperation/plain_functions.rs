//! Barriers and collectives in plain functions, where the attribute cannot see them.

use cancel_device::{Cancel, cancellable, finish, handle, meet};
use kernel_prelude::{thread, warp};

use super::warps::half_warp;
use super::worker::{Worker, gives_up};

#[inline(always)]
fn barrier(me: &mut Worker) {
    me.post();
    thread::sync_threads();
    me.take();
    thread::sync_threads();
}

#[inline(always)]
fn shuffle(me: &mut Worker, mask: u32) {
    me.absorb(unsafe { warp::warp_shuffle_xor(mask, me.value, 1, 32) }.0);
}

#[cfg(target_arch = "nvptx64")]
#[inline(always)]
fn mma(me: &mut Worker, start: u32) {
    let (even, odd): (u32, u32);
    unsafe {
        core::arch::asm!(
            "mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {{{0}, {1}}}, {{{2}}}, {{{2}}}, {{{3}, {3}}};",
            out(reg32) even, out(reg32) odd, in(reg32) me.value, in(reg32) start,
        );
    }
    me.absorb(even + odd);
}

#[inline(never)]
fn out_of_line(call: impl FnOnce()) {
    call();
}

/// The same function pointer, but the optimizer cannot tell.
fn opaque<F: Copy>(pointer: F) -> F {
    unsafe { (&raw const pointer).read_volatile() }
}

#[cancellable]
#[inline(never)]
fn quit(cancel: Cancel<u32>, thread: u32) -> ! {
    finish!(thread)
}

/// Declares kernels whose rounds are uneven work, and then the given code.
macro_rules! after_work {
    ($($(#[$only:meta])* $name:ident: |$me:ident, $round:ident| $then:expr;)*) => {$(
        $(#[$only])*
        patterns! {
            #[cancellable(result = u32)]
            fn $name($me) {
                for $round in $me.rounds() {
                    for _ in $me.trips($round) {
                        $me.step();
                    }
                    $then;
                    $me.record($round);
                }
            }
        }
    )*};
}

after_work! {
    barrier_inlined: |me, round| barrier(me);
    shuffle_inlined: |me, round| shuffle(me, u32::MAX);
    half_shuffle_inlined: |me, round| shuffle(me, half_warp(me.thread));
    #[cfg(target_arch = "nvptx64")]
    mma_inlined: |me, round| mma(me, 0);

    barrier_out_of_line: |me, round| out_of_line(|| barrier(me));
    shuffle_out_of_line: |me, round| out_of_line(|| shuffle(me, u32::MAX));
    #[cfg(target_arch = "nvptx64")]
    mma_out_of_line: |me, round| out_of_line(|| mma(me, 0));

    barrier_by_pointer: |me, round| opaque::<fn(&mut Worker)>(barrier)(me);
    shuffle_by_pointer: |me, round| opaque::<fn(&mut Worker, u32)>(shuffle)(me, u32::MAX);
    #[cfg(target_arch = "nvptx64")]
    mma_by_pointer: |me, round| opaque::<fn(&mut Worker, u32)>(mma)(me, 0);

    barrier_without_polls: |me, round| {
        #[no_poll]
        barrier(me);
    };
    shuffle_without_polls: |me, round| {
        meet!(lanes = half_warp(me.thread));
        #[no_poll]
        shuffle(me, half_warp(me.thread));
    };

    // In the kernels below, all threads have passed their last poll together, so only a `finish!` removes one.
    barrier_after_finish: |me, round| {
        meet!(block);
        if round == me.rounds && gives_up(me.thread) {
            finish!(me.thread);
        }
        barrier(me);
    };
    shuffle_after_finish: |me, round| {
        meet!(warp);
        if round == me.rounds && gives_up(me.thread) {
            quit(handle!(), me.thread);
        }
        shuffle(me, u32::MAX);
    };
    #[cfg(target_arch = "nvptx64")]
    mma_after_finish: |me, round| {
        meet!(warp);
        if round == me.rounds && gives_up(me.thread) {
            let _ = unsafe { warp::warp_vote_any(1 << warp::lane_id(), true) };
            finish!(me.thread);
        }
        mma(me, 0);
    };
}
