//! Kernels whose long loops are not in the kernel's own text.

use core::hash::Hasher;

use crate::*;

/// The steps that the numbers in `starts` take to reach 1, in all.
fn collatz_steps(starts: core::ops::Range<u32>) -> u32 {
    let mut steps = 0u32;
    for start in starts {
        let mut x = u64::from(start % 1000) + 1;
        while x != 1 {
            x = if x % 2 == 0 { x / 2 } else { 3 * x + 1 };
            steps = steps.wrapping_add(1);
        }
    }
    steps
}

ours! {
    fn plain_function(words, floats, out, n) {
        unsafe { *out.add(id()) = collatz_steps(id() as u32..id() as u32 + n) };
    }
}

#[inline(never)]
fn power_sum(base: u32, terms: u32) -> u32 {
    let (mut power, mut sum) = (1u32, 0u32);
    for term in 0..terms {
        power = power.wrapping_mul(base | 1);
        sum = sum.rotate_left(3) ^ power.wrapping_add(term);
    }
    sum
}

ours! {
    fn not_inlined(words, floats, out, n) {
        unsafe { *out.add(id()) = power_sum(words[id()], n) };
    }
}

#[inline(never)]
fn best_of_three(mut score: impl FnMut(u32) -> u32) -> u32 {
    score(1).max(score(2)).max(score(3))
}

ours! {
    fn closure(words, floats, out, n) {
        let best = best_of_three(|seed| {
            let mut x = id() as u32 ^ seed;
            for _ in 0..n {
                x = scramble(x).rotate_left(seed);
            }
            x
        });
        unsafe { *out.add(id()) = best };
    }
}

ours! {
    fn iterator_chain(words, floats, out, n) {
        let hashes = (0..n).map(|i| scramble(i ^ id() as u32)).filter(|hash| hash % 3 == 0);
        unsafe { *out.add(id()) = hashes.map(u32::count_ones).sum() };
    }
}

macro_rules! times {
    ($count:expr, $body:expr) => {{
        let mut left = $count;
        while left > 0 {
            $body;
            left -= 1;
        }
    }};
}

ours! {
    fn in_macro(words, floats, out, n) {
        let (mut a, mut b) = (id() as u32, 1u32);
        times!(n, (a, b) = (b ^ (a >> 3), a.wrapping_add(b).wrapping_mul(5)));
        unsafe { *out.add(id()) = a };
    }
}

ours! {
    fn core_sort(words, floats, out, n) {
        let (mut keys, mut x, mut medians) = ([0u32; 48], id() as u32, 0u32);
        let keys = &mut keys[..40 + words[0] as usize % 8];
        for _ in 0..n {
            keys.fill_with(|| {
                x = scramble(x);
                x
            });
            keys.sort_unstable();
            medians ^= keys[20];
        }
        unsafe { *out.add(id()) = medians };
    }
}

ours! {
    fn other_crate(words, floats, out, n) {
        let text = unsafe { core::slice::from_raw_parts(words.as_ptr().cast::<u8>(), 4 * words.len()) };
        let mut hasher = siphasher::sip::SipHasher24::new_with_keys(id() as u64, 0);
        hasher.write(&text[..8 * n as usize]);
        unsafe { *out.add(id()) = hasher.finish() as u32 };
    }
}
