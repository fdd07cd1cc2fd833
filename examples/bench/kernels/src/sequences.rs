//! Kernels in which each thread works through a run of words of its own.

use crate::*;

/// The words for a thread's turn.
#[inline(always)]
fn run_of(words: &[u32], turn: usize, len: usize) -> &[u32] {
    &words[(id() + turn * threads()) % (1 << 22) * 128..][..len]
}

// Counts the matches of a pattern, in an alphabet of four letters.
ours! {
    fn substring_search(words, floats, out, n) {
        let (pattern, mut matches) = (&words[..4 + words[0] as usize % 4], 0);
        for turn in 0..n as usize {
            let text = run_of(words, turn, 64 + words[1] as usize % 32);
            let is_match = |window: &&[u32]| window.iter().zip(pattern).all(|(a, b)| a >> 30 == b >> 30);
            matches += text.windows(pattern.len()).filter(is_match).count() as u32;
        }
        unsafe { *out.add(id()) = matches };
    }
}

// Keeps the largest words in a binary heap.
ours! {
    fn top_k(words, floats, out, n) {
        let mut heap = [0u32; 15];
        for turn in 0..n as usize {
            let word = words[(id() + turn * threads()) % (1 << 28)] / 2 + (turn as u32 % 4096) * 500_000;
            if word > heap[0] {
                let mut at = 0;
                while 2 * at + 2 < heap.len() {
                    let child = 2 * at + 1 + usize::from(heap[2 * at + 2] < heap[2 * at + 1]);
                    if heap[child] >= word {
                        break;
                    }
                    (heap[at], at) = (heap[child], child);
                }
                heap[at] = word;
            }
            heap[0] /= 2;
        }
        unsafe { *out.add(id()) = heap.iter().fold(0, |digest, word| digest ^ word) };
    }
}

// Decodes numbers of one to five bytes, in which each byte says whether another follows.
ours! {
    fn varint_decode(words, floats, out, n) {
        let (mut at, mut sum) = (id() % 4096 * 1024, 0u32);
        for _ in 0..n {
            for shift in (0..32).step_by(7) {
                let byte = words[at / 4 % (1 << 24)] >> (at % 4 * 8);
                at += 1;
                sum = sum.wrapping_add((byte & 0x7f) << shift);
                if byte & 0x80 == 0 {
                    break;
                }
            }
        }
        unsafe { *out.add(id()) = sum };
    }
}

// The ChaCha block function, with a number of rounds that the input gives.
ours! {
    fn chacha(words, floats, out, n) {
        let (double_rounds, mut digest) = (4 + words[0] % 7, 0);
        for counter in 0..n {
            let mut state: [u32; 16] = core::array::from_fn(|at| words[at]);
            (state[12], state[13]) = (counter, id() as u32);
            for _ in 0..double_rounds {
                for skew in 0..2 {
                    for column in 0..4 {
                        let [a, b, c, d] = [0, 1, 2, 3].map(|row| 4 * row + (column + row * skew) % 4);
                        for (sum, term, mixed, bits) in [(a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)] {
                            state[sum] = state[sum].wrapping_add(state[term]);
                            state[mixed] = (state[mixed] ^ state[sum]).rotate_left(bits);
                        }
                    }
                }
            }
            digest = state.iter().fold(digest, |digest, word| digest ^ word);
        }
        unsafe { *out.add(id()) = digest };
    }
}

// Adds two long numbers, word by word.
ours! {
    fn long_addition(words, floats, out, n) {
        let (len, mut digest) = (16 + words[0] as usize % 16, 0u32);
        for turn in 0..n as usize {
            let (first, second) = run_of(words, turn, 2 * len).split_at(len);
            let mut carry = 0;
            for (&a, &b) in first.iter().zip(second) {
                let sum = u64::from(a) + u64::from(b) + carry;
                (digest, carry) = (digest.rotate_left(3) ^ sum as u32, sum >> 32);
            }
        }
        unsafe { *out.add(id()) = digest };
    }
}
