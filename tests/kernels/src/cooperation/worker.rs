//! What the kernels share. Nothing here polls or waits.

use core::mem::MaybeUninit;
use core::ops::Range;

use kernel_prelude::thread;

/// A word for each thread of a block, aligned for `ldmatrix`.
pub type Tile = MaybeUninit<[u128; 32]>;

/// The output starts with this many words for a lock. Each block's rows follow: one for the
/// start and one for each round, with a word for each thread. No record is zero.
pub const LOCK_WORDS: usize = 32;

/// How far on, among the live threads, a thread's partner is: in another lane and warp.
pub const PARTNER: u32 = 33;

/// One unit of work.
#[inline(always)]
pub fn mix(value: u32) -> u32 {
    (value ^ value >> 15)
        .wrapping_mul(0x2c1b_3c6d)
        .wrapping_add(1)
}

pub fn first_value(block: u32, thread: u32) -> u32 {
    mix(block << 16 | thread)
}

/// The units of work in a round. Lanes, warps and blocks all differ.
pub fn trips(work: u32, block: u32, thread: u32, round: u32) -> u32 {
    work * (thread % 3 + (thread / 32 + round) % 2 + block % 3) / 2
}

/// How often a round goes through a loop that has barriers in it.
pub fn passes(work: u32) -> u32 {
    work / 8 + 1
}

/// Whether this thread of each block calls `finish!` or `fail!` in the last round.
pub fn gives_up(thread: u32) -> bool {
    thread % 16 == 5
}

pub fn thread_number() -> u32 {
    let row = thread::thread_idx_y() + thread::block_dim_y() * thread::thread_idx_z();
    thread::thread_idx_x() + thread::block_dim_x() * row
}

/// A thread that did not return at the bounds check.
pub struct Worker {
    pub value: u32,
    pub rounds: u32,
    pub work: u32,
    pub block: u32,
    pub thread: u32,
    /// The block's threads that did not return.
    pub live: Range<u32>,
    pub out: *mut u32,
    /// Its own word of the tile, and its partner's.
    pub mine: *mut u32,
    pub theirs: *mut u32,
    tile: *mut u32,
}

impl Worker {
    /// `out` must have room for all rows, and `tile` must be the block's.
    #[inline(always)]
    pub unsafe fn start(
        rounds: u32,
        work: u32,
        live: Range<u32>,
        out: *mut u32,
        tile: *mut u32,
    ) -> Self {
        let (block, thread) = (thread::block_idx_x(), thread_number());
        let partner = live.start + (thread - live.start + PARTNER) % (live.end - live.start);
        let worker = Self {
            value: first_value(block, thread),
            rounds,
            work,
            block,
            thread,
            live,
            out,
            mine: tile.wrapping_add(thread as usize),
            theirs: tile.wrapping_add(partner as usize),
            tile,
        };
        worker.record(0);
        worker
    }

    /// The rounds, by their rows.
    pub fn rounds(&self) -> Range<u32> {
        1..self.rounds + 1
    }

    pub fn trips(&self, round: u32) -> Range<u32> {
        0..trips(self.work, self.block, self.thread, round)
    }

    pub fn step(&mut self) {
        self.value = mix(self.value);
    }

    pub fn absorb(&mut self, value: u32) {
        self.value = mix(self.value).wrapping_add(value);
    }

    /// Offers its value to the block.
    pub fn post(&self) {
        unsafe { *self.mine = self.value };
    }

    /// Absorbs what its partner posted.
    pub fn take(&mut self) {
        self.absorb(unsafe { *self.theirs });
    }

    /// A word of the tile.
    pub fn slot(&self, thread: u32) -> *mut u32 {
        self.tile.wrapping_add(thread as usize)
    }

    /// Where the thread with this one's index in `block` records a round.
    pub fn cell(&self, block: u32, round: u32) -> *mut u32 {
        let width = thread::block_dim_x() * thread::block_dim_y() * thread::block_dim_z();
        let row = block * (self.rounds + 1) + round;
        self.out
            .wrapping_add(LOCK_WORDS + (row * width + self.thread) as usize)
    }

    pub fn record(&self, round: u32) {
        unsafe { self.cell(self.block, round).write_volatile(self.value | 1) };
    }
}
