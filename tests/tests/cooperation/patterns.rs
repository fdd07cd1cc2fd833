//! The table of kernels, and how each is launched.

use std::ops::Range;

use anyhow::{Result, ensure};

use crate::model::{Block, Round};

#[derive(Clone)]
pub struct Pattern {
    pub kernel: &'static str,
    pub round: Round,
    /// `None` if the kernel loops over as many rounds as it is given.
    pub rounds: Option<u32>,
    pub block: (u32, u32, u32),
    /// The threads of a block that do not return at once.
    pub live: Range<u32>,
    pub end: End,
    /// It differs from another pattern only in how the compiler calls a function.
    pub is_variant: bool,
}

/// How a launch ends if nobody cancels it.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Completes,
    Finishes,
    Fails,
}

/// Whole warps, and a block that ends within one.
const EVEN: u32 = rig::sized(128, 64);
const ODD: u32 = rig::sized(101, 37);

impl Pattern {
    pub fn new(kernel: &'static str, round: Round) -> Self {
        Self {
            kernel,
            round,
            rounds: None,
            block: (EVEN, 1, 1),
            live: 0..EVEN,
            end: End::Completes,
            is_variant: false,
        }
    }

    fn block(self, block @ (x, y, z): (u32, u32, u32)) -> Self {
        Self { block, ..self }.live(0..x * y * z)
    }

    fn odd(self) -> Self {
        self.block((ODD, 1, 1))
    }

    fn live(self, live: Range<u32>) -> Self {
        Self { live, ..self }
    }

    fn once(self) -> Self {
        Self {
            rounds: Some(1),
            ..self
        }
    }

    fn ends(self, end: End) -> Self {
        Self { end, ..self }
    }

    fn variant(self) -> Self {
        Self {
            is_variant: true,
            ..self
        }
    }
}

fn exchange_until_lost(block: &mut Block) {
    block.exchange();
    block.lose_groups(1024);
}

fn swap_until_lost(block: &mut Block) {
    block.swap();
    block.lose_groups(32);
}

fn barriers() -> Vec<Pattern> {
    let ring = || Pattern::new("ring", Block::ring);
    vec![
        ring(),
        ring().odd(),
        ring().live(3..ODD),
        ring().block(rig::sized((16, 7, 1), (8, 5, 1))),
        ring().block(rig::sized((5, 6, 4), (3, 4, 3))),
        Pattern::new("ring_polling_always", Block::ring).odd(),
        Pattern::new("nested_and_sibling_loops", Block::nested).odd(),
        Pattern::new("barriers_in_outermost_loop", Block::outermost)
            .live(3..ODD)
            .once(),
        Pattern::new("tree_after_loop", Block::sum).odd().once(),
        Pattern::new("barrier_votes", Block::barrier_votes).live(0..ODD),
        Pattern::new("barrier_after_branch", Block::count_up).once(),
        Pattern::new("helper_with_stored_handle", Block::exchange).odd(),
        Pattern::new("helper_that_never_polls", Block::exchange),
        #[cfg(feature = "gpu")]
        Pattern::new("partial_barrier", Block::trade_in_two_warps)
            .block((96, 1, 1))
            .once(),
        #[cfg(feature = "gpu")]
        Pattern::new("producers_and_consumers", Block::hand_over),
        Pattern::new("generic_helper", Block::exchange).odd(),
        Pattern::new("helper_out_of_line", Block::exchange)
            .odd()
            .variant(),
    ]
}

/// The block's first thread, or its whole first warp, returns at once.
fn block_option() -> Vec<Pattern> {
    vec![
        Pattern::new("ring_by_block", Block::ring).live(3..ODD),
        Pattern::new("apart_by_block", Block::alone).live(32..EVEN - 5),
    ]
}

fn warps() -> Vec<Pattern> {
    vec![
        Pattern::new("block_sum", Block::sum).once(),
        Pattern::new("shuffles", Block::swap_and_broadcast),
        Pattern::new("half_warp_shuffles", Block::swap),
        Pattern::new("warp_votes", Block::warp_votes)
            .odd()
            .live(1..ODD),
        Pattern::new("warp_barriers", Block::swap).live(0..ODD + 1),
        #[cfg(feature = "gpu")]
        Pattern::new("assembly_shuffle", Block::swap),
        #[cfg(feature = "gpu")]
        Pattern::new("assembly_mma", Block::mma),
        #[cfg(feature = "gpu")]
        Pattern::new("assembly_ldmatrix", Block::reverse_rows),
    ]
}

fn verdicts_and_waits() -> Vec<Pattern> {
    vec![
        Pattern::new("finish_before_barrier", exchange_until_lost)
            .odd()
            .ends(End::Finishes),
        Pattern::new("fail_before_shuffle", swap_until_lost).ends(End::Fails),
        Pattern::new("locked", Block::locked).odd(),
        // Last, because synccheck ends the run here if the backend has duplicated its barriers.
        Pattern::new("relay", Block::relay).odd(),
    ]
}

fn plain_functions() -> Vec<Pattern> {
    vec![
        Pattern::new("barrier_inlined", Block::exchange).odd(),
        Pattern::new("shuffle_inlined", Block::swap),
        Pattern::new("half_shuffle_inlined", Block::swap).variant(),
        Pattern::new("barrier_out_of_line", Block::exchange)
            .odd()
            .variant(),
        Pattern::new("shuffle_out_of_line", Block::swap).variant(),
        Pattern::new("barrier_by_pointer", Block::exchange)
            .odd()
            .variant(),
        Pattern::new("shuffle_by_pointer", Block::swap).variant(),
        Pattern::new("barrier_without_polls", Block::exchange).odd(),
        Pattern::new("shuffle_without_polls", Block::swap).variant(),
        Pattern::new("barrier_after_finish", exchange_until_lost)
            .odd()
            .ends(End::Finishes)
            .variant(),
        Pattern::new("shuffle_after_finish", swap_until_lost)
            .ends(End::Finishes)
            .variant(),
        #[cfg(feature = "gpu")]
        Pattern::new("mma_inlined", Block::mma),
        #[cfg(feature = "gpu")]
        Pattern::new("mma_out_of_line", Block::mma).variant(),
        #[cfg(feature = "gpu")]
        Pattern::new("mma_by_pointer", Block::mma).variant(),
        #[cfg(feature = "gpu")]
        Pattern::new("mma_after_finish", |block| {
            block.mma();
            block.lose_groups(32);
        })
        .ends(End::Finishes)
        .variant(),
    ]
}

/// Checks all the patterns, and fails with every one that is wrong.
pub fn each(patterns: Vec<Pattern>, check: impl Fn(&Pattern) -> Result<()>) -> Result<()> {
    let failures = Vec::from_iter(patterns.iter().filter_map(|pattern| {
        let Pattern {
            kernel,
            block,
            live,
            ..
        } = pattern;
        let name = format!("{kernel}, threads {live:?} of {block:?}");
        println!("{name}");
        check(pattern)
            .err()
            .map(|error| format!("{name}: {error:#}"))
    }));
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

/// Every group of patterns.
pub fn all() -> Vec<Pattern> {
    [
        barriers(),
        block_option(),
        warps(),
        plain_functions(),
        verdicts_and_waits(),
    ]
    .concat()
}
