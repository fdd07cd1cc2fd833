//! Linear algebra in which a warp works as one.

use kernel_prelude::warp;

use crate::*;

/// Adds the product of a 16 x 8 and an 8 x 8 matrix of halves, each spread over the warp, to `sums`.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
unsafe fn mma(sums: &mut [f32; 4], left: [u32; 2], right: u32) {
    unsafe {
        core::arch::asm!(
            "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {{{0}, {1}, {2}, {3}}}, {{{4}, {5}}}, {{{6}}}, {{{0}, {1}, {2}, {3}}};",
            inout(reg32) sums[0], inout(reg32) sums[1], inout(reg32) sums[2], inout(reg32) sums[3],
            in(reg32) left[0], in(reg32) left[1], in(reg32) right,
            options(nostack, nomem),
        );
    }
}

#[cfg(target_arch = "nvptx64")]
#[inline(always)]
fn exp2(mut x: f32) -> f32 {
    unsafe { core::arch::asm!("ex2.approx.f32 {0}, {0};", inout(reg32) x, options(pure, nomem)) };
    x
}

#[cfg(target_arch = "nvptx64")]
#[inline(always)]
fn to_halves(low: f32, high: f32) -> u32 {
    let pair;
    unsafe {
        core::arch::asm!(
            "{{ .reg .b16 l, h; cvt.rn.f16.f32 l, {1}; cvt.rn.f16.f32 h, {2}; mov.b32 {0}, {{l, h}}; }}",
            out(reg32) pair, in(reg32) low, in(reg32) high,
            options(pure, nomem),
        );
    }
    pair
}

// A warp takes 16 queries of 32 values over `n` tiles of 8 keys, with a running softmax.
#[cfg(target_arch = "nvptx64")]
ours! {
    fn attention(words, floats, out, n) {
        /// A mask that makes a random word two `f16` values of magnitude below 1.
        const SMALL: u32 = 0xbbff_bbff;
        let lane = id() % 32;
        let queries: [[u32; 2]; 4] =
            core::array::from_fn(|part| [0, 1].map(|row| words[id() * 8 + part * 2 + row] & SMALL));
        let (mut peaks, mut totals, mut results) = ([-64.0f32; 2], [0.0f32; 2], [[0.0f32; 4]; 4]);
        for tile in 0..n as usize {
            let tile = &words[tile % 4096 * 256..][..256];
            let mut scores = [0.0; 4];
            for part in 0..4 {
                unsafe { mma(&mut scores, queries[part], tile[part * 32 + lane] & SMALL) };
            }
            let mut weights = [0; 2];
            for row in 0..2 {
                let mut peak = peaks[row].max(scores[2 * row]).max(scores[2 * row + 1]);
                for other in [1, 2] {
                    let theirs = unsafe { warp::warp_shuffle_xor(u32::MAX, peak.to_bits(), other, 32) };
                    peak = peak.max(f32::from_bits(theirs.0));
                }
                let scale = exp2(peaks[row] - peak);
                let (first, second) = (exp2(scores[2 * row] - peak), exp2(scores[2 * row + 1] - peak));
                (peaks[row], totals[row]) = (peak, totals[row] * scale + first + second);
                weights[row] = to_halves(first, second);
                for result in &mut results {
                    result[2 * row] *= scale;
                    result[2 * row + 1] *= scale;
                }
            }
            for part in 0..4 {
                unsafe { mma(&mut results[part], weights, tile[128 + part * 32 + lane] & SMALL) };
            }
        }
        let sum: f32 = results.iter().map(|it| (it[0] + it[1]) / totals[0] + (it[2] + it[3]) / totals[1]).sum();
        unsafe { *out.add(id()) = sum.to_bits() };
    }
}

ours! {
    fn warp_gemv(words, floats, out, n) {
        let (lane, columns) = (id() % 32, 512 + words[0] as usize % 2 * 256);
        let vector = &floats[..columns];
        for turn in 0..n as usize {
            let row = (id() + turn * threads()) / 32 % (1 << 18);
            let entries = &floats[row * columns..][..columns];
            let mut sum = 0.0f32;
            for column in (lane..columns).step_by(32) {
                sum += entries[column] * vector[column];
            }
            for other in [16, 8, 4, 2, 1] {
                sum += f32::from_bits(unsafe { warp::warp_shuffle_xor(u32::MAX, sum.to_bits(), other, 32) }.0);
            }
            if lane == 0 {
                unsafe { *out.add(row) = sum.to_bits() };
            }
        }
    }
}

// A warp takes the mean from each row, and divides it by its variance.
ours! {
    fn layer_norm(words, floats, out, n) {
        let (lane, columns) = (id() % 32, 256 + words[0] as usize % 2 * 128);
        let warp_sum = |part: f32| {
            [16, 8, 4, 2, 1].into_iter().fold(part, |sum, other| {
                sum + f32::from_bits(unsafe { warp::warp_shuffle_xor(u32::MAX, sum.to_bits(), other, 32) }.0)
            })
        };
        for turn in 0..n as usize {
            let start = (id() + turn * threads()) / 32 % (1 << 18) * columns;
            let own = || (start + lane..start + columns).step_by(32);
            let mean = warp_sum(own().map(|at| floats[at]).sum()) / columns as f32;
            let squares = own().map(|at| (floats[at] - mean) * (floats[at] - mean));
            let scale = columns as f32 / warp_sum(squares.sum());
            own().for_each(|at| unsafe { *out.add(at) = ((floats[at] - mean) * scale).to_bits() });
        }
    }
}
