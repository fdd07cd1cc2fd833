//! The table of kernels, and how each is launched.

use std::ops::Range;

use anyhow::{Result, ensure};

use crate::model::{Block, Round};

#[derive(Clone)]
pub struct Shape {
    pub kernel: &'static str,
    pub round: Round,
    /// `None` if the kernel loops over as many rounds as it is given.
    pub rounds: Option<u32>,
    pub block: (u32, u32, u32),
    /// The threads of a block that do not return at once.
    pub live: Range<u32>,
    pub end: End,
    /// It differs from another shape only in how the compiler calls a function.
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

impl Shape {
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

fn barriers() -> Vec<Shape> {
    let ring = || Shape::new("ring", Block::ring);
    vec![
        ring(),
        ring().odd(),
        ring().live(3..ODD),
        ring().block(rig::sized((16, 7, 1), (8, 5, 1))),
        ring().block(rig::sized((5, 6, 4), (3, 4, 3))),
        Shape::new("ring_polling_always", Block::ring).odd(),
        Shape::new("nested_and_sibling_loops", Block::nested).odd(),
        Shape::new("barriers_in_outermost_loop", Block::outermost)
            .live(3..ODD)
            .once(),
        Shape::new("tree_after_loop", Block::sum).odd().once(),
        Shape::new("barrier_votes", Block::barrier_votes).live(0..ODD),
        Shape::new("barrier_after_branch", Block::count_up).once(),
        Shape::new("helper_with_stored_handle", Block::exchange).odd(),
        Shape::new("helper_that_never_polls", Block::exchange),
        #[cfg(feature = "gpu")]
        Shape::new("partial_barrier", Block::trade_in_two_warps)
            .block((96, 1, 1))
            .once(),
        #[cfg(feature = "gpu")]
        Shape::new("producers_and_consumers", Block::hand_over),
        Shape::new("generic_helper", Block::exchange).odd(),
        Shape::new("helper_out_of_line", Block::exchange)
            .odd()
            .variant(),
    ]
}

/// The block's first thread, or its whole first warp, returns at once.
fn block_option() -> Vec<Shape> {
    vec![
        Shape::new("ring_by_block", Block::ring).live(3..ODD),
        Shape::new("apart_by_block", Block::alone).live(32..EVEN - 5),
    ]
}

fn warps() -> Vec<Shape> {
    vec![
        Shape::new("block_sum", Block::sum).once(),
        Shape::new("shuffles", Block::swap_and_broadcast),
        Shape::new("half_warp_shuffles", Block::swap),
        Shape::new("warp_votes", Block::warp_votes)
            .odd()
            .live(1..ODD),
        Shape::new("warp_barriers", Block::swap).live(0..ODD + 1),
        #[cfg(feature = "gpu")]
        Shape::new("assembly_shuffle", Block::swap),
        #[cfg(feature = "gpu")]
        Shape::new("assembly_mma", Block::mma),
        #[cfg(feature = "gpu")]
        Shape::new("assembly_ldmatrix", Block::reverse_rows),
    ]
}

fn verdicts_and_waits() -> Vec<Shape> {
    vec![
        Shape::new("finish_before_barrier", exchange_until_lost)
            .odd()
            .ends(End::Finishes),
        Shape::new("fail_before_shuffle", swap_until_lost).ends(End::Fails),
        Shape::new("locked", Block::locked).odd(),
        // Last, because synccheck ends the run here if the backend has duplicated its barriers.
        Shape::new("relay", Block::relay).odd(),
    ]
}

fn plain_functions() -> Vec<Shape> {
    vec![
        Shape::new("barrier_inlined", Block::exchange).odd(),
        Shape::new("shuffle_inlined", Block::swap),
        Shape::new("half_shuffle_inlined", Block::swap).variant(),
        Shape::new("barrier_out_of_line", Block::exchange)
            .odd()
            .variant(),
        Shape::new("shuffle_out_of_line", Block::swap).variant(),
        Shape::new("barrier_by_pointer", Block::exchange)
            .odd()
            .variant(),
        Shape::new("shuffle_by_pointer", Block::swap).variant(),
        Shape::new("barrier_without_polls", Block::exchange).odd(),
        Shape::new("shuffle_without_polls", Block::swap).variant(),
        Shape::new("barrier_after_finish", exchange_until_lost)
            .odd()
            .ends(End::Finishes)
            .variant(),
        Shape::new("shuffle_after_finish", swap_until_lost)
            .ends(End::Finishes)
            .variant(),
        #[cfg(feature = "gpu")]
        Shape::new("mma_inlined", Block::mma),
        #[cfg(feature = "gpu")]
        Shape::new("mma_out_of_line", Block::mma).variant(),
        #[cfg(feature = "gpu")]
        Shape::new("mma_by_pointer", Block::mma).variant(),
        #[cfg(feature = "gpu")]
        Shape::new("mma_after_finish", |block| {
            block.mma();
            block.lose_groups(32);
        })
        .ends(End::Finishes)
        .variant(),
    ]
}

/// Checks all the shapes, and fails with every one that is wrong.
pub fn each(shapes: Vec<Shape>, check: impl Fn(&Shape) -> Result<()>) -> Result<()> {
    let failures = Vec::from_iter(shapes.iter().filter_map(|shape| {
        let Shape {
            kernel,
            block,
            live,
            ..
        } = shape;
        let name = format!("{kernel}, threads {live:?} of {block:?}");
        println!("{name}");
        check(shape).err().map(|error| format!("{name}: {error:#}"))
    }));
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

/// Every group of shapes.
pub fn all() -> Vec<Shape> {
    [
        barriers(),
        block_option(),
        warps(),
        plain_functions(),
        verdicts_and_waits(),
    ]
    .concat()
}
