//! A Monte Carlo estimate of pi.

use cancel_device::{cancellable, finish};
use kernel_prelude::{kernel, thread};

/// Throws darts at a square for ever. A thread that is cut leaves its score: how many darts it
/// threw, and how many of them hit the quarter circle.
///
/// # Safety
/// `scores` must have an element for each thread.
#[cancellable]
#[kernel]
pub unsafe fn throw_darts(scores: *mut [u64; 2]) {
    let me = thread::index_1d() as usize;
    let mut random = (me as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let (mut darts, mut hits) = (0, 0);
    // SAFETY: the element is this thread's own.
    let score = unsafe { &mut *scores.add(me) };
    #[on_cut(*score = [darts, hits])]
    loop {
        random ^= random << 13;
        random ^= random >> 7;
        random ^= random << 17;
        let (x, y) = (random >> 33, random & 0x7fff_ffff);
        darts += 1;
        hits += u64::from(x * x + y * y < 1 << 62);
    }
}

/// Finishes with the sum of the scores. It takes one thread.
///
/// # Safety
/// `scores` must be in device memory.
#[cancellable(result = [u64; 2])]
#[kernel]
pub unsafe fn add_scores(scores: &[[u64; 2]]) {
    let mut total = [0, 0];
    for [darts, hits] in scores {
        total = [total[0] + darts, total[1] + hits];
    }
    finish!(total);
}
