//! Kernels in which a block works on one tile after another, in shared memory.

use kernel_prelude::{atomic_add, warp};

use crate::*;

/// The thread's number in its block, and the block's size.
#[inline(always)]
fn place() -> (usize, usize) {
    (
        thread::thread_idx_x() as usize,
        thread::block_dim_x() as usize,
    )
}

/// The optimiser cannot tell that this stays the same. It would copy the barriers into both sides of the
/// branch, and the plain kernel would hang.
#[inline(always)]
fn is_first_thread() -> bool {
    core::hint::black_box(thread::thread_idx_x()) == 0
}

/// The sum of `value` over the block's earlier threads, and over all. `sums` has a word for each warp.
#[inline(always)]
unsafe fn block_scan(value: u32, sums: *mut u32) -> (u32, u32) {
    let ((own, size), mut upto) = (place(), value);
    for distance in [1, 2, 4, 8, 16] {
        // Rust-CUDA's `warp_shuffle_up` gives each lane its own value.
        let from = (own as u32 + 32 - distance) % 32;
        let earlier = unsafe { warp::warp_shuffle_idx(u32::MAX, upto, from, 32) }.0;
        upto += if own as u32 % 32 >= distance {
            earlier
        } else {
            0
        };
    }
    unsafe { *sums.add(own / 32) = warp::warp_shuffle_idx(u32::MAX, upto, 31, 32).0 };
    thread::sync_threads();
    let (mut before, mut total) = (upto - value, 0);
    for warp in 0..size / 32 {
        let sum = unsafe { *sums.add(warp) };
        before += if warp < own / 32 { sum } else { 0 };
        total += sum;
    }
    thread::sync_threads();
    (before, total)
}

// Sorts each tile by the lowest four bits of its keys, with a stable split for each bit.
ours! {
    fn radix_pass(words, floats, out, n) {
        #[address_space(shared)]
        static mut KEYS: MaybeUninit<[u32; 256]> = MaybeUninit::uninit();
        #[address_space(shared)]
        static mut SUMS: MaybeUninit<[u32; 8]> = MaybeUninit::uninit();
        let (own, size) = place();
        let (keys, sums) = ((&raw mut KEYS).cast::<u32>(), (&raw mut SUMS).cast::<u32>());
        for tile in 0..n as usize {
            let at = (id() + tile * threads()) % (1 << 26);
            let mut key = words[at];
            for bit in 0..4 {
                let is_set = key >> bit & 1;
                let (ones_before, ones) = unsafe { block_scan(is_set, sums) };
                let rank = if is_set == 1 { size as u32 - ones + ones_before } else { own as u32 - ones_before };
                unsafe { *keys.add(rank as usize) = key };
                thread::sync_threads();
                key = unsafe { *keys.add(own) };
            }
            unsafe { *out.add(at) = key };
        }
    }
}

// A prefix sum in one pass. From `out[1 << 28]` on, the host clears a ticket and a word for each tile.
ours! {
    fn look_back_scan(words, floats, out, n) {
        const OWN_SUM: u32 = 1 << 30;
        const WHOLE_SUM: u32 = 2 << 30;
        #[address_space(shared)]
        static mut SUMS: MaybeUninit<[u32; 8]> = MaybeUninit::uninit();
        #[address_space(shared)]
        static mut BROADCAST: MaybeUninit<[u32; 2]> = MaybeUninit::uninit();
        let (own, size) = place();
        let (sums, broadcast) = ((&raw mut SUMS).cast::<u32>(), (&raw mut BROADCAST).cast::<u32>());
        let (ticket, states) = unsafe { (out.add(1 << 28), out.add((1 << 28) + 1)) };
        for _ in 0..n {
            if is_first_thread() {
                unsafe { *broadcast = atomic_add(ticket, 1) };
            }
            thread::sync_threads();
            let tile = unsafe { *broadcast } as usize;
            let at = (tile * size + own) % (1 << 26);
            let (before, total) = unsafe { block_scan(words[at] % 4, sums) };
            if is_first_thread() {
                unsafe { states.add(tile).write_volatile(OWN_SUM | total) };
                let (mut earlier, mut next) = (0, tile);
                while next > 0 {
                    let state = unsafe { states.add(next - 1).read_volatile() };
                    earlier = (earlier + state % OWN_SUM) % OWN_SUM;
                    next = match state / OWN_SUM {
                        0 => next,
                        1 => next - 1,
                        _ => 0,
                    };
                }
                unsafe { states.add(tile).write_volatile(WHOLE_SUM | ((earlier + total) % OWN_SUM)) };
                unsafe { *broadcast.add(1) = earlier };
            }
            thread::sync_threads();
            unsafe { *out.add(at) = *broadcast.add(1) + before };
        }
    }
}

ours! {
    fn bitonic_sort(words, floats, out, n) {
        #[address_space(shared)]
        static mut KEYS: MaybeUninit<[u32; 256]> = MaybeUninit::uninit();
        let (own, size) = place();
        let keys = (&raw mut KEYS).cast::<u32>();
        for tile in 0..n as usize {
            let at = (id() + tile * threads()) % (1 << 26);
            let (mut key, mut run) = (words[at], 2);
            while run <= size {
                let mut distance = run / 2;
                while distance > 0 {
                    unsafe { *keys.add(own) = key };
                    thread::sync_threads();
                    let other = unsafe { *keys.add(own ^ distance) };
                    thread::sync_threads();
                    key = if (own & run == 0) == (own & distance == 0) { key.min(other) } else { key.max(other) };
                    distance /= 2;
                }
                run *= 2;
            }
            unsafe { *out.add(at) = key };
        }
    }
}

// The rounds of AES-128 in counter mode. The table and the keys are random, which costs the same.
ours! {
    fn aes(words, floats, out, n) {
        #[address_space(shared)]
        static mut TABLE: MaybeUninit<[u32; 256]> = MaybeUninit::uninit();
        #[address_space(shared)]
        static mut KEYS: MaybeUninit<[u32; 256]> = MaybeUninit::uninit();
        let (own, size) = place();
        let (table, keys) = ((&raw mut TABLE).cast::<u32>(), (&raw mut KEYS).cast::<u32>());
        for at in (own..256).step_by(size) {
            unsafe { (*table.add(at), *keys.add(at)) = (words[at], words[256 + at]) };
        }
        thread::sync_threads();
        let look_up = |word: u32, byte: u32| unsafe { *table.add((word >> (8 * byte)) as usize % 256) };
        let mut digest = 0;
        for counter in 0..n {
            let mut state = [id() as u32, counter, 0, 0];
            for round in 0..10 {
                state = core::array::from_fn(|column| {
                    (0..4).fold(unsafe { *keys.add(4 * round + column) }, |mixed, row| {
                        mixed ^ look_up(state[(column + row as usize) % 4], row).rotate_left(8 * row)
                    })
                });
            }
            digest ^= state[0] ^ state[1] ^ state[2] ^ state[3];
        }
        unsafe { *out.add(id()) = digest };
    }
}

// The Walsh-Hadamard transform of each tile, whose butterflies are those of an FFT.
ours! {
    fn butterflies(words, floats, out, n) {
        #[address_space(shared)]
        static mut VALUES: MaybeUninit<[u32; 512]> = MaybeUninit::uninit();
        let (own, size) = place();
        let values = (&raw mut VALUES).cast::<u32>();
        for tile in 0..n as usize {
            let at = (id() + tile * threads()) % (1 << 26);
            let mut value = words[at];
            for stage in 0..size.ilog2() as usize {
                let half = unsafe { values.add(stage % 2 * 256) };
                unsafe { *half.add(own) = value };
                thread::sync_threads();
                let other = unsafe { *half.add(own ^ 1 << stage) };
                value = if own >> stage & 1 == 0 { value.wrapping_add(other) } else { other.wrapping_sub(value) };
            }
            thread::sync_threads();
            unsafe { *out.add(at) = value };
        }
    }
}
