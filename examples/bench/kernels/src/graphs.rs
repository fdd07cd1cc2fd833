//! Kernels on a random graph, in which `words` gives each vertex its edges.

use crate::*;

const VERTICES: usize = 1 << 20;

#[inline(always)]
fn neighbours(words: &[u32], vertex: usize) -> impl Iterator<Item = usize> {
    let edges = &words[vertex * 32..][..32];
    (edges[1..=2 + edges[0] as usize % 24].iter()).map(|&word| word as usize % VERTICES)
}

ours! {
    fn page_rank(words, floats, out, n) {
        for turn in 0..n as usize {
            let vertex = (id() + turn * threads()) % VERTICES;
            let incoming: f32 = neighbours(words, vertex).map(|other| floats[other]).sum();
            unsafe { *out.add(vertex) = (0.15 + 0.85 * incoming).to_bits() };
        }
    }
}

// Follows parents up to the root of each vertex's tree, as union-find does.
ours! {
    fn find_roots(words, floats, out, n) {
        let mut digest = 0u32;
        for turn in 0..n as usize {
            let mut vertex = ((id() + turn * threads()) % VERTICES) as u32;
            while vertex >= 64 {
                vertex = words[vertex as usize] % vertex;
            }
            digest = digest.rotate_left(5) ^ vertex;
        }
        unsafe { *out.add(id()) = digest };
    }
}
