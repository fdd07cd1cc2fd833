//! Which write of a register a read sees. PTX may write a register many times, so this works out
//! static single assignment form, for each register that is asked about.

use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::Flow;
use crate::ir::{BlockId, Function, Reg};

/// Just before the instruction of this index. The block's end has the index after its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Point {
    pub block: BlockId,
    pub index: usize,
}

impl Point {
    pub fn start(block: BlockId) -> Self {
        Self { block, index: 0 }
    }

    pub fn end(function: &Function, block: BlockId) -> Self {
        let index = function[block].code.len();
        Self { block, index }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Definition {
    /// The instruction after this point.
    Write(Point),
    /// Different writes reach the start of this block. At the entry, none does.
    Merge(BlockId),
}

impl Definition {
    pub fn block(self) -> BlockId {
        match self {
            Self::Write(point) => point.block,
            Self::Merge(block) => block,
        }
    }
}

pub struct Definitions<'f> {
    flow: &'f Flow,
    /// For each register.
    writes: Vec<Vec<Point>>,
    /// For each block, its dominance frontier.
    frontiers: Vec<Vec<BlockId>>,
    /// A register's writes and merges, by [`Self::key`].
    known: FxHashMap<Reg, Vec<Definition>>,
}

impl<'f> Definitions<'f> {
    pub fn new(function: &Function, flow: &'f Flow) -> Self {
        let mut writes = vec![Vec::new(); function.registers.len()];
        let mut frontiers = vec![Vec::new(); function.len()];
        for block in function.ids() {
            for (index, instruction) in function[block].code.iter().enumerate() {
                for reg in instruction.writes() {
                    writes[reg.index()].push(Point { block, index });
                }
            }
            for &from in flow.predecessors(block) {
                let mut up = Some(from);
                while let Some(at) = up.filter(|&at| Some(at) != flow.dominator(block)) {
                    if frontiers[at.index()].last() == Some(&block) {
                        break;
                    }
                    frontiers[at.index()].push(block);
                    up = flow.dominator(at);
                }
            }
        }
        Self {
            flow,
            writes,
            frontiers,
            known: FxHashMap::default(),
        }
    }

    pub fn reaching(&mut self, reg: Reg, at: Point) -> Definition {
        let flow = self.flow;
        let key_of_read = (flow.preorder(at.block), at.index + 1);
        let reaches = |definition: &Definition| flow.dominates(definition.block(), at.block);
        // Compilers write most registers once.
        if let [only] = self.writes[reg.index()][..] {
            let only = Definition::Write(only);
            if Self::key(flow, only) < key_of_read && reaches(&only) {
                return only;
            }
        }
        let (writes, frontiers) = (&self.writes[reg.index()], &self.frontiers);
        let all = self.known.entry(reg).or_insert_with(|| {
            let mut merges = FxHashSet::default();
            let mut pending = Vec::from_iter(writes.iter().map(|write| write.block));
            while let Some(block) = pending.pop() {
                pending.extend(
                    frontiers[block.index()]
                        .iter()
                        .filter(|&&next| merges.insert(next)),
                );
            }
            let mut all = Vec::from_iter(merges.into_iter().map(Definition::Merge));
            all.extend(writes.iter().copied().map(Definition::Write));
            all.sort_by_key(|&definition| Self::key(flow, definition));
            all
        });
        let before = all.partition_point(|&definition| Self::key(flow, definition) < key_of_read);
        let nearest = all[..before].iter().rev().copied().find(reaches);
        nearest.unwrap_or(Definition::Merge(BlockId::ENTRY))
    }

    /// Of two definitions that both reach a point, the later has the greater key.
    fn key(flow: &Flow, definition: Definition) -> (usize, usize) {
        match definition {
            Definition::Merge(block) => (flow.preorder(block), 0),
            Definition::Write(point) => (flow.preorder(point.block), point.index + 1),
        }
    }
}
