//! Kernels whose inner loops have lengths that only the data knows.

use crate::*;

ours! {
    fn sparse_matvec(words, floats, out, n) {
        const ROWS: usize = 1 << 22;
        for turn in 0..n as usize {
            let row = (id() + turn * threads()) % ROWS;
            // Most rows have up to 8 entries, and one in 256 has up to 64.
            let word = words[row] as usize;
            let len = 1 + (word >> 8) % if word.is_multiple_of(256) { 64 } else { 8 };
            let mut sum = 0.0f32;
            for entry in row * 8..row * 8 + len {
                sum += floats[entry] * floats[words[entry] as usize % (1 << 14)];
            }
            unsafe { *out.add(row) = sum.to_bits() };
        }
    }
}

ours! {
    fn short_nest(words, floats, out, n) {
        let (rows, columns) = (3 + words[0] % 2, 4 + words[1] % 2);
        let mut x = id() as u32;
        for _ in 0..n {
            for row in 0..rows {
                for column in 0..columns {
                    x = x.wrapping_mul(1664525).wrapping_add(row ^ column);
                    x ^= x >> 15;
                }
            }
        }
        unsafe { *out.add(id()) = x };
    }
}

ours! {
    fn turns_costly(words, floats, out, n) {
        let mut x = id() as u32;
        for i in 0..n {
            let rounds = if i < n / 2 { 1 } else { 1000 };
            for _ in 0..rounds {
                x = x.wrapping_mul(1664525).wrapping_add(i);
                x ^= x >> 15;
            }
        }
        unsafe { *out.add(id()) = x };
    }
}

// Each lane's inner loop is long, and of a length of its own.
ours! {
    fn long_rows(words, floats, out, n) {
        let mut x = id() as u32;
        for _ in 0..n {
            for i in 0..200 + scramble(x) % 2000 {
                x = x.wrapping_mul(1664525).wrapping_add(i);
                x ^= x >> 15;
            }
        }
        unsafe { *out.add(id()) = x };
    }
}
