//! The barriers and collectives in a loop, which limit how it may be reshaped.

use super::placer::Placer;
use crate::analyse::loops::LoopId;
use crate::ir::{Barrier, BlockId, Effect, End, Instruction, Operand, Unit};
use crate::parse::template;

impl Placer<'_, '_> {
    /// The units that meet in the block or in its calls, each with whether its threads may be apart.
    pub(super) fn meetings_in(&self, block: BlockId) -> impl Iterator<Item = (Unit, bool)> + use<> {
        let original = self.values.function;
        let own = original
            .meeting(block)
            .map(|(_, unit)| (unit, self.units[unit].is_apart[block.index()]));
        let is_special =
            |it: &Instruction| matches!(it.effect(), Effect::Barrier(_) | Effect::NeedsWhole(_));
        let other = (original[block].code.iter()).any(|it| is_special(it) && it.meets().is_none());
        let called = self.calls_meet[block.index()].or(other.then_some(Unit::Block));
        own.into_iter().chain(called.map(|unit| (unit, true)))
    }

    /// The largest unit that meets in the loop, and whether its threads are together throughout.
    pub(super) fn meetings(&self, id: LoopId) -> Option<(Unit, bool)> {
        let meetings = self
            .loops
            .all_blocks(id)
            .into_iter()
            .flat_map(|block| self.meetings_in(block));
        let (unit, is_apart) = meetings.reduce(|a, b| (a.0.max(b.0), a.1 || b.1))?;
        Some((unit, !is_apart))
    }

    /// Whether the code gives the same `result` on all threads that meet in the loop.
    pub(super) fn is_uniform(&self, id: LoopId, code: &[Instruction], result: &Operand) -> bool {
        let Some((unit, _)) = self.meetings(id) else {
            return true;
        };
        let known = self.values.function.registers.len();
        let mut read = code
            .iter()
            .flat_map(Instruction::registers)
            .chain(result.as_reg())
            .filter(|reg| reg.index() < known);
        let mut names = code.iter().flat_map(Instruction::names);
        read.all(|reg| self.units[unit].is_uniform(reg))
            && !names.any(|it| it.starts_with("%tid") || it == "%laneid")
    }

    /// A plain meeting like one of the whole unit that no thread can leave the loop or go round it
    /// without.
    pub(super) fn regular_meeting(&self, id: LoopId, unit: Unit) -> Option<Instruction> {
        let (original, flow, mut ends) = (self.values.function, self.values.flow, self.exits(id));
        ends.extend(&self.loops[id].latches);
        let regular = self.loops.all_blocks(id).into_iter().find(|&block| {
            self.units[unit].holds_all(original, block, unit)
                && ends.iter().all(|&end| flow.dominates(block, end))
        })?;
        match original[regular].code[0].effect() {
            Effect::Barrier(Barrier {
                id: Operand::Int(id),
                ..
            }) => template(&format!("bar.sync {id};")).pop(),
            Effect::Collective(_) => template("bar.warp.sync -1;").pop(),
            _ => None,
        }
    }

    /// The blocks from which a thread can leave the loop, other than by a panic.
    pub(super) fn exits(&self, id: LoopId) -> Vec<BlockId> {
        let leaves = |to: BlockId| !self.loops.contains(id, to) && !self.is_panic(to);
        let mut blocks = self.loops.all_blocks(id);
        blocks.retain(|&block| self.values.function[block].end.successors().any(leaves));
        blocks
    }

    fn is_panic(&self, block: BlockId) -> bool {
        let block = &self.values.function[block];
        block.end == End::Trap
            || block.end == End::Exit
                && block
                    .code
                    .iter()
                    .any(|it| matches!(it.effect(), Effect::Call))
    }
}
