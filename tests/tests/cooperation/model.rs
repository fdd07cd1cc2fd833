//! What the kernels compute, on the host and with no threads.

use std::ops::Range;

use cancel_tests::kernels::cooperation::worker::{
    PARTNER, first_value, gives_up, mix, passes, trips,
};

/// What a round of a kernel does to a block.
pub type Round = fn(&mut Block);

pub struct Block {
    number: u32,
    pub round: u32,
    pub is_last_round: bool,
    work: u32,
    live: Range<u32>,
    /// By thread. `None` for one that has returned, or cannot get this far.
    values: Vec<Option<u32>>,
    /// What the block before it recorded in this round.
    pub before: Vec<u32>,
}

impl Block {
    pub fn new(number: u32, width: u32, live: Range<u32>, work: u32) -> Self {
        let value = |thread| live.contains(&thread).then(|| first_value(number, thread));
        Self {
            values: (0..width).map(value).collect(),
            number,
            round: 0,
            is_last_round: false,
            work,
            live,
            before: Vec::new(),
        }
    }

    /// Its row of the output.
    pub fn records(&self) -> Vec<u32> {
        self.values
            .iter()
            .map(|value| value.map_or(0, |value| value | 1))
            .collect()
    }

    /// Gives each thread a new value, made from its number and the old ones.
    fn update(&mut self, new: impl Fn(&Self, u32) -> Option<u32>) {
        let threads = 0..self.values.len() as u32;
        self.values = threads
            .map(|thread| self.of(thread).and_then(|_| new(self, thread)))
            .collect();
    }

    fn of(&self, thread: u32) -> Option<u32> {
        self.values[thread as usize]
    }

    fn step(&mut self, count: impl Fn(&Self, u32) -> u32) {
        self.update(|block, thread| {
            Some((0..count(block, thread)).fold(block.of(thread)?, |value, _| mix(value)))
        });
    }

    fn absorb(&mut self, given: impl Fn(&Self, u32) -> Option<u32>) {
        self.update(|block, thread| {
            Some(mix(block.of(thread)?).wrapping_add(given(block, thread)?))
        });
    }

    fn partner(&self, thread: u32) -> Option<u32> {
        let Range { start, end } = self.live;
        self.of(start + (thread - start + PARTNER) % (end - start))
    }

    fn all(&self) -> impl Iterator<Item = u32> {
        self.values.iter().flatten().copied()
    }

    pub fn alone(&mut self) {
        self.step(|block, thread| trips(block.work, block.number, thread, block.round));
    }

    pub fn exchange(&mut self) {
        self.alone();
        self.absorb(Self::partner);
    }

    pub fn ring(&mut self) {
        self.alone();
        self.step(|_, thread| thread % 2);
        self.absorb(Self::partner);
    }

    fn stir(&mut self, times: u32) {
        for _ in 0..times {
            self.update(|block, thread| {
                Some(block.of(thread)?.rotate_left(7) ^ block.partner(thread)?)
            });
        }
    }

    pub fn outermost(&mut self) {
        self.alone();
        self.stir(self.work);
    }

    pub fn nested(&mut self) {
        self.alone();
        (0..passes(self.work)).for_each(|_| self.absorb(Self::partner));
        self.stir(passes(self.work));
    }

    pub fn sum(&mut self) {
        self.alone();
        let sum = self.all().fold(0, u32::wrapping_add);
        self.absorb(|_, _| Some(sum));
    }

    /// `and` or `all`, then `or` or `any`, then `third`.
    fn votes(&mut self, third: impl Fn(&Self, u32) -> u32) {
        self.alone();
        self.absorb(|block, thread| Some([0, 1, third(block, thread)][block.round as usize % 3]));
    }

    pub fn barrier_votes(&mut self) {
        self.votes(|block, _| block.all().map(|value| value >> 31).sum());
    }

    pub fn warp_votes(&mut self) {
        self.votes(|block, thread| {
            let warp = block.values[thread as usize / 32 * 32..].iter().take(32);
            warp.rfold(0, |ballot, value| ballot << 1 | value.unwrap_or(0) >> 31)
        });
    }

    pub fn swap(&mut self) {
        self.alone();
        self.absorb(|block, thread| block.of(thread ^ 1));
    }

    pub fn swap_and_broadcast(&mut self) {
        self.swap();
        self.absorb(|block, thread| block.of(thread / 32 * 32 + 2));
    }

    /// Each lane holds four bytes of a row of a matrix, and gets two elements of that matrix times
    /// its transpose.
    #[cfg(feature = "gpu")]
    pub fn mma(&mut self) {
        self.alone();
        self.absorb(|block, thread| {
            let (warp, lane) = (thread / 32 * 32, thread % 32);
            let row = |row: u32| {
                (0..4)
                    .flat_map(move |n| block.of(warp + 4 * row + n))
                    .flat_map(u32::to_le_bytes)
            };
            let element = |column| {
                row(lane / 4)
                    .zip(row(column))
                    .map(|(a, b)| u32::from(a) * u32::from(b))
                    .sum::<u32>()
            };
            Some(element(lane % 4 * 2) + element(lane % 4 * 2 + 1))
        });
    }

    #[cfg(feature = "gpu")]
    pub fn reverse_rows(&mut self) {
        self.alone();
        self.absorb(|block, thread| block.of(thread ^ 28));
    }

    #[cfg(feature = "gpu")]
    pub fn trade_in_two_warps(&mut self) {
        self.step(|block, thread| {
            u32::from(thread < 64) * trips(block.work, block.number, thread, 1)
        });
        for _ in 0..passes(self.work) {
            self.absorb_if(|thread| (thread < 64).then_some(thread ^ 32));
        }
        self.absorb(|block, thread| block.of(thread % 64));
    }

    #[cfg(feature = "gpu")]
    pub fn hand_over(&mut self) {
        self.alone();
        self.absorb_if(|thread| thread.checked_sub(64));
    }

    /// Only the threads that have a `source` absorb its value.
    #[cfg(feature = "gpu")]
    fn absorb_if(&mut self, source: impl Fn(u32) -> Option<u32>) {
        self.update(|block, thread| match source(thread) {
            Some(source) => Some(mix(block.of(thread)?).wrapping_add(block.of(source)?)),
            None => block.of(thread),
        });
    }

    pub fn count_up(&mut self) {
        self.update(|block, thread| {
            Some((0..block.work).fold(block.of(thread)?, |sum, r| {
                sum.wrapping_mul(31).wrapping_add(r)
            }))
        });
    }

    pub fn relay(&mut self) {
        self.alone();
        let first = self.live.start as usize;
        if let Some(&before) = self.before.get(first) {
            self.values[first] = self.values[first].map(|value| mix(value).wrapping_add(before));
        }
        self.absorb(Self::partner);
    }

    pub fn locked(&mut self) {
        self.alone();
        self.step(|block, thread| u32::from(thread == block.live.start) * (passes(block.work) + 1));
    }

    /// In the last round, no thread gets past a meeting of `group` threads of which one gives up.
    pub fn lose_groups(&mut self, group: usize) {
        let live = &self.live;
        for (n, values) in self.values.chunks_mut(group).enumerate() {
            let mut threads = (n * group..).take(values.len()).map(|thread| thread as u32);
            if self.is_last_round
                && threads.any(|thread| live.contains(&thread) && gives_up(thread))
            {
                values.fill(None);
            }
        }
    }
}
