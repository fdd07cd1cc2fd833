//! Kernels whose time goes into recursion, or into calls through pointers.

use crate::*;

/// The root of a binary hash tree over the leaves from `first` up to `end`.
fn tree_hash(salt: u32, first: u32, end: u32) -> u32 {
    if end - first <= 1 {
        return scramble(scramble(salt ^ first));
    }
    let middle = first + (end - first) / 2;
    scramble(tree_hash(salt, first, middle))
        .wrapping_add(tree_hash(salt, middle, end).rotate_left(9))
}

ours! {
    fn recursion(words, floats, out, n) {
        unsafe { *out.add(id()) = tree_hash(id() as u32, 0, n) };
    }
}

/// The ways to fill the rest of a board. Each argument has a bit for each column.
fn queens(all: u32, taken: u32, left: u32, right: u32) -> u32 {
    let (mut free, mut ways) = (all & !(taken | left | right), u32::from(taken == all));
    while free != 0 {
        let column = free & free.wrapping_neg();
        ways += queens(
            all,
            taken | column,
            (left | column) << 1,
            (right | column) >> 1,
        );
        free ^= column;
    }
    ways
}

ours! {
    fn backtracking(words, floats, out, n) {
        let (all, mut x, mut ways) = (0x3f >> (words[0] % 2), id() as u32, 0);
        for _ in 0..n {
            x = scramble(x);
            let first = 1 << (x % 5);
            ways += queens(all, first, first << 1, first >> 1);
        }
        unsafe { *out.add(id()) = ways };
    }
}

trait Generator {
    /// Skips so many numbers, and gives the next.
    fn nth(&self, seed: u32, skipped: u32) -> u32;
}

struct Congruential(u32);
struct XorShift(u32);

impl Generator for Congruential {
    fn nth(&self, seed: u32, skipped: u32) -> u32 {
        (0..skipped).fold(seed, |x, _| {
            (x ^ (x >> 16)).wrapping_mul(self.0).wrapping_add(1)
        })
    }
}

impl Generator for XorShift {
    fn nth(&self, seed: u32, skipped: u32) -> u32 {
        (0..skipped).fold(seed | 1, |x, _| x ^ (x << self.0) ^ (x >> 17))
    }
}

ours! {
    fn dyn_call(words, floats, out, n) {
        let generators: [&dyn Generator; 2] = [&Congruential(words[1] | 1), &XorShift(words[2] % 16)];
        let first = (words[0] as usize + thread::block_idx_x() as usize) % 2;
        let x = generators[first].nth(id() as u32, n);
        unsafe { *out.add(id()) = generators[1 - first].nth(x, n) };
    }
}

fn digit_sum(mut x: u32) -> u32 {
    let mut sum = 0;
    while x != 0 {
        (sum, x) = (sum + x % 10, x / 10);
    }
    sum
}

fn common_divisor(x: u32) -> u32 {
    let (mut a, mut b) = (x >> 16, x & 0xffff);
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

ours! {
    fn function_pointer(words, floats, out, n) {
        let functions: [fn(u32) -> u32; 3] = [digit_sum, common_divisor, scramble];
        let (first, mut x) = (words[0] as usize % 3, id() as u32);
        for i in 0..n as usize {
            x = scramble(x).wrapping_add(functions[(first + i) % 3](x));
        }
        unsafe { *out.add(id()) = x };
    }
}
