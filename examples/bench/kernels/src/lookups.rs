//! Kernels that search trees, tables and arrays.

use crate::*;

/// The lower corner of a node's box in a complete binary tree of boxes. Each halves its parent's.
#[inline(always)]
fn corner(floats: &[f32], node: u32, parent: [f32; 2], side: f32) -> [f32; 2] {
    let jitter = floats[node as usize] * 0.1 * side;
    let mut corner = [parent[0] + jitter, parent[1] - jitter];
    corner[(node.ilog2() % 2) as usize] += (node % 2) as f32 * side;
    corner
}

// Counts the leaves of a bounding-volume hierarchy that each ray passes, with a stack of its own.
ours! {
    fn bvh_walk(words, floats, out, n) {
        let (leaves, mut state, mut hits) = (256 << (words[0] % 2), words[id()], 0u32);
        for _ in 0..n {
            state = scramble(state);
            let (height, slope) = ((state >> 16) as f32 / 65536.0, (state % 256) as f32 / 512.0);
            let (mut stack, mut depth) = ([(1u32, [0.0f32; 2]); 16], 1);
            while depth > 0 {
                depth -= 1;
                let (node, parent) = stack[depth];
                let side = 1.0 / (1 << node.ilog2().div_ceil(2)) as f32;
                let low = corner(floats, node, parent, side);
                let enters = height + slope * low[0];
                if enters > low[1] + 2.0 * side || enters + slope * side < low[1] {
                    continue;
                }
                if node >= leaves {
                    hits += 1;
                } else {
                    (stack[depth], stack[depth + 1]) = ((2 * node + 1, low), (2 * node, low));
                    depth += 2;
                }
            }
        }
        unsafe { *out.add(id()) = hits };
    }
}

// The words are not sorted, which changes the answers and not the work.
ours! {
    fn binary_search(words, floats, out, n) {
        let (table, mut key, mut sum) = (&words[..50_000 + words[0] as usize % 64], id() as u32, 0);
        for _ in 0..n {
            key = scramble(key);
            sum ^= table.partition_point(|&word| word < key) as u32;
        }
        unsafe { *out.add(id()) = sum };
    }
}

// Linear probing in a table that is three quarters full.
ours! {
    fn hash_probe(words, floats, out, n) {
        let (table, mut key, mut probes) = (&words[..1 << 20], id() as u32, 0u32);
        for _ in 0..n {
            key = scramble(key);
            let mut slot = key as usize % table.len();
            while table[slot] != key && table[slot] >> 30 != 0 {
                slot = (slot + 1) % table.len();
                probes += 1;
            }
        }
        unsafe { *out.add(id()) = probes };
    }
}

ours! {
    fn nearest_centroid(words, floats, out, n) {
        let (count, dimensions) = (12 + words[0] as usize % 8, 6 + words[1] as usize % 4);
        let centroids = &floats[..count * dimensions];
        for turn in 0..n as usize {
            let at = (id() + turn * threads()) % (1 << 22);
            let point = &floats[at * dimensions..][..dimensions];
            let mut best = (f32::MAX, 0);
            for number in 0..count {
                let centroid = &centroids[number * dimensions..][..dimensions];
                let distance: f32 = centroid.iter().zip(point).map(|(a, b)| (a - b) * (a - b)).sum();
                if distance < best.0 {
                    best = (distance, number as u32);
                }
            }
            unsafe { *out.add(at) = best.1 };
        }
    }
}

// Walks two runs as a merge does, taking from one or the other.
ours! {
    fn merge(words, floats, out, n) {
        let (left, right) = (&words[id() % 4096 * 64..], &words[1 << 20..]);
        let (mut from_left, mut from_right, mut digest) = (0, 0, 0u32);
        for _ in 0..n {
            let (first, second) = (left[from_left], right[from_right]);
            (from_left, from_right) = match first % 1024 <= second.wrapping_add(digest) % 1024 {
                true => (from_left + 1, from_right),
                false => (from_left, from_right + 1),
            };
            digest = digest.rotate_left(1) ^ first.min(second);
        }
        unsafe { *out.add(id()) = digest };
    }
}
