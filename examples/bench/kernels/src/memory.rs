//! Kernels that are bound by memory.

use kernel_prelude::{atomic_add, warp};

use crate::*;

ours! {
    fn stencil(words, floats, out, n) {
        const WIDTH: usize = 8192;
        let cells = floats.len() / 2;
        for i in (id()..n as usize * threads()).step_by(threads()) {
            let at = WIDTH + (i & (cells - 1));
            let around = floats[at - 1] + floats[at + 1] + floats[at - WIDTH] + floats[at + WIDTH];
            unsafe { *out.add(at) = (0.5 * floats[at] + 0.125 * around).to_bits() };
        }
    }
}

ours! {
    fn histogram(words, floats, out, n) {
        for i in (id()..n as usize * threads()).step_by(threads()) {
            let bin = words[i & (words.len() - 1)] >> 16;
            unsafe { atomic_add(out.add(bin as usize), 1) };
        }
    }
}

ours! {
    fn pointer_chase(words, floats, out, n) {
        let mut at = id();
        for step in 0..n {
            at = (words[at] ^ step) as usize % (1 << 22);
        }
        unsafe { *out.add(id()) = at as u32 };
    }
}

ours! {
    fn block_reduction(words, floats, out, n) {
        #[address_space(shared)]
        static mut SUMS: [MaybeUninit<u32>; 256] = [MaybeUninit::uninit(); 256];
        let own = thread::thread_idx_x() as usize;
        // The block sums one row after another.
        for row in 0..n as usize {
            let start = (row * threads() + id() - own) * 4;
            let mut sum = 0u32;
            for part in 0..4 {
                let at = start + part * thread::block_dim_x() as usize + own;
                sum = sum.wrapping_add(words[at & (words.len() - 1)]);
            }
            unsafe { SUMS[own].write(sum) };
            thread::sync_threads();
            let mut half = thread::block_dim_x() as usize / 2;
            while half > 0 {
                if own < half {
                    unsafe { SUMS[own].write(SUMS[own].assume_init().wrapping_add(SUMS[own + half].assume_init())) };
                }
                thread::sync_threads();
                half /= 2;
            }
            if own == 0 {
                unsafe { *out.add(id() + row % 32) = SUMS[0].assume_init() };
            }
        }
    }
}

ours! {
    fn warp_reduction(words, floats, out, n) {
        let lane = id() % 32;
        // The warp sums one row after another.
        for row in 0..n as usize {
            let start = (row * threads() + id() - lane) * 4;
            let mut sum = 0u32;
            for part in 0..4 {
                sum = sum.wrapping_add(words[(start + part * 32 + lane) & (words.len() - 1)]);
            }
            let mut offset = 16;
            while offset > 0 {
                sum = sum.wrapping_add(unsafe { warp::warp_shuffle_down(u32::MAX, sum, offset, 32) }.0);
                offset /= 2;
            }
            if lane == 0 {
                unsafe { *out.add(id() + row % 32) = sum };
            }
        }
    }
}
