//! The kernels that are also polled by hand.

use crate::*;

with_baselines! {
    fn arithmetic(words, floats, out, n) {
        before {
            let (mut x, mut sum) = (id() as u32, 0u32);
        }
        for (_ in 0..n) {
            x = x.wrapping_mul(1664525).wrapping_add(1013904223);
            x ^= x >> 15;
            sum = sum.wrapping_add(x);
        }
        after {
            unsafe { *out.add(id()) = sum };
        }
    }
}

with_baselines! {
    fn stream_sum(words, floats, out, n) {
        before {
            let (first, stride, mask) = (id(), threads(), floats.len() - 1);
            let mut sum = 0.0f32;
        }
        for (i in 0..n as usize) {
            sum += unsafe { floats.get_unchecked((first + i * stride) & mask) };
        }
        after {
            unsafe { *out.add(first) = sum.to_bits() };
        }
    }
}

with_baselines! {
    fn grid_stride(words, floats, out, n) {
        before {
            let stride = threads();
            let total = n as usize * stride;
            let (mut i, mut sum) = (id(), 0u32);
        }
        while (i < total) {
            sum = sum.wrapping_add(scramble(i as u32 ^ sum));
            i += stride;
        }
        after {
            unsafe { *out.add(id()) = sum };
        }
    }
}

with_baselines! {
    fn mandelbrot(words, floats, out, n) {
        before {
            // A patch at the edge of the main cardioid, where most points never escape.
            let re = -0.7 + 0.9 * (id() % 512) as f32 / 512.0;
            let im = 0.3 * (id() / 512 % 512) as f32 / 512.0;
            let (mut x, mut y, mut steps) = (0.0f32, 0.0f32, 0);
        }
        while (steps < n && x * x + y * y <= 4.0) {
            (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
            steps += 1;
        }
        after {
            unsafe { *out.add(id()) = steps };
        }
    }
}

with_baselines! {
    fn search(words, floats, out, n) {
        before {
            let text = unsafe { core::slice::from_raw_parts(words.as_ptr().cast::<u8>(), words.len()) };
            let needle = &text[1000..1008 + words[0] as usize % 8];
            let (first, stride, mask) = (id(), threads(), text.len() / 2 - 1);
            let len = needle.len();
        }
        for (i in 0..n as usize) {
            let at = (first + i * stride) & mask;
            let mut matched = 0;
            while matched < len && text[at + matched] == needle[matched] {
                matched += 1;
            }
            if matched == len {
                unsafe { *out = at as u32 };
            }
        }
        after {}
    }
}

const TILE: usize = 16;

with_baselines! {
    fn tiled_matmul(words, floats, out, n) {
        before {
            #[address_space(shared)]
            static mut A: [MaybeUninit<f32>; TILE * TILE] = [MaybeUninit::uninit(); TILE * TILE];
            #[address_space(shared)]
            static mut B: [MaybeUninit<f32>; TILE * TILE] = [MaybeUninit::uninit(); TILE * TILE];
            let own = thread::thread_idx_x() as usize;
            let (x, y, block) = (own % TILE, own / TILE % TILE, thread::block_idx_x() as usize);
            let (row, column) = (block / 33 * TILE + y, block % 33 * TILE + x);
            let mut sum = 0.0f32;
        }
        for (step in 0..n as usize) {
            let k = step % 256 * TILE;
            unsafe {
                A[y * TILE + x].write(floats[row * 4096 + k + x]);
                B[y * TILE + x].write(floats[(1 << 24) + (k + y) * 4096 + column]);
            }
            thread::sync_threads();
            for j in 0..TILE {
                sum += unsafe { A[y * TILE + j].assume_init() * B[j * TILE + x].assume_init() };
            }
            thread::sync_threads();
        }
        after {
            unsafe { *out.add(id()) = sum.to_bits() };
        }
    }
}

#[inline(always)]
unsafe fn scale(words: &[u32], out: *mut u32) {
    let i = id();
    if i < words.len() {
        unsafe { *out.add(i) = words[i].wrapping_mul(3).wrapping_add(1) };
    }
}

// No loop, and millions of blocks: the poll at the entry is the whole cost.
ours!(fn wide(words, floats, out, n) { unsafe { scale(words, out) } });
ours!(@one wide report [#[cancellable(report)]] (words, floats, out, n) { unsafe { scale(words, out) } });
ours!(@one wide volatile [] (words, floats, out, n, flag: *const u32, strip: u32) {
    if unsafe { flag.read_volatile() } == 0 {
        unsafe { scale(words, out) };
    }
});
ours!(@one wide vote [] (words, floats, out, n, flag: *const u32, strip: u32) {
    if !unsafe { methods::block_votes_to_stop(flag) } {
        unsafe { scale(words, out) };
    }
});
