//! Kernels that are bound by arithmetic.

use crate::*;

/// Not SHA-256's own constants, which would cost the same.
const ROUND_CONSTANTS: [u32; 64] = {
    let (mut constants, mut i) = ([0; 64], 0);
    while i < 64 {
        constants[i] = (i as u32 + 1).wrapping_mul(0x9e37_79b9);
        i += 1;
    }
    constants
};

ours! {
    fn sha256(words, floats, out, n) {
        let seed = words[0];
        let mut best = u32::MAX;
        for nonce in 0..n {
            let mut w = [0u32; 16];
            (w[0], w[1], w[2], w[3], w[15]) = (seed, id() as u32, nonce, 1 << 31, 96);
            let [mut a, mut b, mut c, mut d, mut e, mut f, mut g, mut h] = [1u32, 2, 3, 4, 5, 6, 7, 8];
            for pass in 0..4 {
                for i in 0..16 {
                    if pass > 0 {
                        let (x, y) = (w[(i + 1) % 16], w[(i + 14) % 16]);
                        let s0 = x.rotate_right(7) ^ x.rotate_right(18) ^ (x >> 3);
                        let s1 = y.rotate_right(17) ^ y.rotate_right(19) ^ (y >> 10);
                        w[i] = w[i].wrapping_add(s0).wrapping_add(w[(i + 9) % 16]).wrapping_add(s1);
                    }
                    let s1 = e.rotate_right(6) ^ e.rotate_right(11) ^ e.rotate_right(25);
                    let s0 = a.rotate_right(2) ^ a.rotate_right(13) ^ a.rotate_right(22);
                    let mixed = ROUND_CONSTANTS[pass * 16 + i].wrapping_add(w[i]);
                    let t1 = h.wrapping_add(s1).wrapping_add((e & f) ^ (!e & g)).wrapping_add(mixed);
                    let t2 = s0.wrapping_add((a & b) ^ (a & c) ^ (b & c));
                    (h, g, f, e, d, c, b, a) = (g, f, e, d.wrapping_add(t1), c, b, a, t1.wrapping_add(t2));
                }
            }
            best = best.min(a);
        }
        unsafe { *out.add(id()) = best };
    }
}

ours! {
    fn n_body(words, floats, out, n) {
        let own = [floats[id() * 4], floats[id() * 4 + 1], floats[id() * 4 + 2]];
        let mut force = [0.0f32; 3];
        for other in 0..n as usize {
            let body = &floats[other % (1 << 18) * 4..][..4];
            let d = [body[0] - own[0], body[1] - own[1], body[2] - own[2]];
            let square = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 0.01;
            let pull = body[3] / (square * square);
            for axis in 0..3 {
                force[axis] += d[axis] * pull;
            }
        }
        unsafe { *out.add(id()) = (force[0] + force[1] + force[2]).to_bits() };
    }
}

ours! {
    fn naive_matmul(words, floats, out, n) {
        let (row, column) = (id() / 1024, id() % 1024);
        let mut sum = 0.0f32;
        for k in 0..n as usize {
            sum += floats[row * 4096 + k % 4096] * floats[(1 << 24) + k % 4096 * 1024 + column];
        }
        unsafe { *out.add(id()) = sum.to_bits() };
    }
}

/// With this many live values the plain kernel just fits blocks of 1024 threads.
const LIVE: usize = 56;

ours! {
    fn register_limit(words, floats, out, n) {
        let mut state = [0u32; LIVE];
        for i in 0..LIVE {
            state[i] = id() as u32 ^ i as u32;
        }
        for _ in 0..n {
            for i in 0..LIVE {
                state[i] = state[i].wrapping_mul(state[(i + 7) % LIVE] | 1).wrapping_add(state[(i + 1) % LIVE]);
            }
        }
        let mut sum = 0;
        for i in 0..LIVE {
            sum ^= state[i];
        }
        unsafe { *out.add(id()) = sum };
    }
}
