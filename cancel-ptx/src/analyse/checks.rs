//! Collectives after which a lane looks for a cut, in the place of counting heads before them.
//!
//! Lanes that come to a collective from different places are slow to meet, and a head count would make
//! them meet twice. But an exit releases a shuffle or a vote, and a cut is visible by then. So it is
//! enough to look for one before the result can have any effect.

use crate::ir::{BlockId, Effect, End, Function, Instruction, Operand, Reg, Routine};
use crate::slow_path::cut_test_in;

/// Whether the block is a collective that ends, with some value, even if lanes have exited.
pub fn is_released(function: &Function, block: BlockId) -> bool {
    function
        .meeting(block)
        .is_some_and(|(it, _)| matches!(it.effect(), Effect::Collective(Some(_))))
}

/// Whether the instruction does no harm whatever its operands are.
fn is_harmless(instruction: &Instruction) -> bool {
    let takes_any_value = |it: &Operand| matches!(it, Operand::Int(_));
    match instruction.effect() {
        Effect::Collective(mask) => mask.is_some_and(takes_any_value),
        _ => instruction.is_pure(),
    }
}

/// The last collective up to which only harmless code follows the one in this block.
pub fn last_of_run(function: &Function, first: BlockId) -> BlockId {
    let mut last = first;
    for block in
        straight_from(function, first).take_while(|&it| function[it].code.iter().all(is_harmless))
    {
        if is_released(function, block) {
            last = block;
        }
    }
    last
}

/// Whether a lane looks for a cut, and leaves for one, before the collective can have any effect.
pub fn is_checked(function: &Function, block: BlockId) -> bool {
    let next = straight_from(function, last_of_run(function, block)).next();
    is_released(function, block)
        && next.is_some_and(|next| {
            cut_test_in(&function[next].code)
                .is_some_and(|is_cut| leaves_if(function, next, is_cut))
        })
}

/// Whether the block ends by leaving if the predicate holds.
pub fn leaves_if(function: &Function, block: BlockId, holds: Reg) -> bool {
    let leaves = |to| function.routines(to).any(|it| it == Routine::Leave);
    matches!(function[block].end, End::Branch { predicate, if_true, .. } if predicate == holds && leaves(if_true))
}

/// The blocks that follow this one without a branch. So many are enough, and end any cycle.
fn straight_from(function: &Function, block: BlockId) -> impl Iterator<Item = BlockId> {
    let next = |&block: &BlockId| match function[block].end {
        End::Jump(next) => Some(next),
        _ => None,
    };
    std::iter::successors(next(&block), next).take(64)
}
