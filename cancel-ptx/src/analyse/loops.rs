//! Natural loops, and how they nest.

use super::flow::Flow;
use crate::ir::BlockId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoopId(usize);

pub struct Loop {
    /// The only way in.
    pub header: BlockId,
    /// The blocks that jump back to the header.
    pub latches: Vec<BlockId>,
    pub parent: Option<LoopId>,
    pub children: Vec<LoopId>,
    /// Those that are in no inner loop, and the headers of its children, in the flow's order.
    pub blocks: Vec<BlockId>,
    /// The numbers, in a preorder of the nest, of itself and the loops in it.
    nest: std::ops::Range<usize>,
}

pub struct Loops {
    /// Inner loops come before outer ones.
    loops: Vec<Loop>,
    /// For each block.
    innermost: Vec<Option<LoopId>>,
}

impl Loops {
    pub fn new(flow: &Flow) -> Self {
        let mut found = Self {
            loops: Vec::new(),
            innermost: vec![None; flow.order.len()],
        };
        for &header in flow.order.iter().rev() {
            let predecessors = flow.predecessors(header).iter().copied();
            let latches = Vec::from_iter(predecessors.filter(|&from| flow.dominates(header, from)));
            if !latches.is_empty() {
                found.add(flow, header, latches);
            }
        }
        for &block in &flow.order {
            if let Some(id) = found.innermost[block.index()] {
                found.loops[id.0].blocks.push(block);
                if let (Some(parent), true) = (found[id].parent, found[id].header == block) {
                    found.loops[parent.0].blocks.push(block);
                }
            }
        }
        let mut next = 0;
        for id in found.ids().rev() {
            if found[id].parent.is_none() {
                let size = found[id].nest.len();
                found.loops[id.0].nest = next..next + size;
                next += size;
            }
            let mut child_start = found[id].nest.start + 1;
            for child in found[id].children.clone() {
                let size = found[child].nest.len();
                found.loops[child.0].nest = child_start..child_start + size;
                child_start += size;
            }
        }
        found
    }

    /// Walks back from the latches. A loop that was found before is an inner one, and is passed in
    /// one step.
    fn add(&mut self, flow: &Flow, header: BlockId, latches: Vec<BlockId>) {
        let id = LoopId(self.loops.len());
        let mut pending = latches.clone();
        self.innermost[header.index()] = Some(id);
        self.loops.push(Loop {
            header,
            latches,
            parent: None,
            children: Vec::new(),
            blocks: Vec::new(),
            nest: 0..1,
        });
        while let Some(mut block) = pending.pop() {
            match self.around(block).last() {
                Some(outermost) if outermost == id => continue,
                Some(inner) => {
                    self.loops[inner.0].parent = Some(id);
                    self.loops[id.0].children.push(inner);
                    self.loops[id.0].nest.end += self[inner].nest.len();
                    block = self[inner].header;
                }
                None => self.innermost[block.index()] = Some(id),
            }
            pending.extend(flow.predecessors(block));
        }
    }

    /// Inner loops first.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = LoopId> + use<> {
        (0..self.loops.len()).map(LoopId)
    }

    pub fn innermost(&self, block: BlockId) -> Option<LoopId> {
        self.innermost[block.index()]
    }

    /// The loops that hold the block, from the innermost outwards.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost(block), |&id| self[id].parent)
    }

    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        self.innermost(block)
            .is_some_and(|inner| self[id].nest.contains(&self[inner].nest.start))
    }

    /// The loop's blocks, with those of its inner loops.
    pub fn all_blocks(&self, id: LoopId) -> Vec<BlockId> {
        let (mut blocks, mut pending) = (Vec::new(), vec![id]);
        while let Some(id) = pending.pop() {
            blocks.extend(
                self[id]
                    .blocks
                    .iter()
                    .filter(|&&block| self.innermost(block) == Some(id)),
            );
            pending.extend(&self[id].children);
        }
        blocks
    }

    /// How many loops are around the block that is in the most.
    pub fn depth(&self) -> usize {
        let mut depths = vec![0; self.loops.len()];
        for id in self.ids().rev() {
            depths[id.0] = 1 + self[id].parent.map_or(0, |parent| depths[parent.0]);
        }
        depths.into_iter().max().unwrap_or(0)
    }
}

impl std::ops::Index<LoopId> for Loops {
    type Output = Loop;

    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id.0]
    }
}
