//! Functions and their basic blocks.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;

use super::{Guard, Instruction, Operand, PREFIX, Reg, Registers, Source, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(u32);

impl BlockId {
    /// No jump leads to it.
    pub const ENTRY: Self = Self(0);

    pub fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    Jump(BlockId),
    Branch {
        predicate: Reg,
        if_true: BlockId,
        if_false: BlockId,
    },
    /// `brx.idx`
    Table {
        index: Operand,
        targets: Vec<BlockId>,
    },
    Return,
    Exit,
    Trap,
}

impl End {
    pub fn branch(guard: Guard, taken: BlockId, other: BlockId) -> Self {
        match guard.is_negated {
            false => Self::when(guard.predicate, taken, other),
            true => Self::when(guard.predicate, other, taken),
        }
    }

    pub fn when(predicate: Reg, if_true: BlockId, if_false: BlockId) -> Self {
        Self::Branch {
            predicate,
            if_true,
            if_false,
        }
    }

    pub fn successors(&self) -> impl Iterator<Item = BlockId> + Clone {
        let (two, many): ([Option<BlockId>; 2], &[BlockId]) = match *self {
            Self::Jump(to) => ([Some(to), None], &[]),
            Self::Branch {
                if_true, if_false, ..
            } => ([Some(if_true), Some(if_false)], &[]),
            Self::Table { ref targets, .. } => ([None; 2], targets),
            Self::Return | Self::Exit | Self::Trap => ([None; 2], &[]),
        };
        two.into_iter().flatten().chain(many.iter().copied())
    }

    pub fn retarget(&mut self, to: impl Fn(BlockId) -> BlockId) {
        match self {
            Self::Jump(target) => *target = to(*target),
            Self::Branch {
                if_true, if_false, ..
            } => (*if_true, *if_false) = (to(*if_true), to(*if_false)),
            Self::Table { targets, .. } => targets.iter_mut().for_each(|it| *it = to(*it)),
            Self::Return | Self::Exit | Self::Trap => {}
        }
    }

    pub fn redirect(&mut self, from: BlockId, to: BlockId) {
        self.retarget(|target| if target == from { to } else { target });
    }

    /// The register that chooses among its successors.
    pub fn chooser(&self) -> Option<Reg> {
        match self {
            Self::Branch { predicate, .. } => Some(*predicate),
            Self::Table { index, .. } => index.as_reg(),
            _ => None,
        }
    }
}

/// The least and the most regions that do not poll which a thread may be in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Depth {
    pub least: u32,
    pub most: u32,
}

impl Depth {
    pub fn never_polls(self) -> bool {
        self.least > 0
    }

    pub fn always_polls(self) -> bool {
        self.most == 0
    }
}

#[derive(Clone)]
pub struct Block {
    pub code: Vec<Instruction>,
    pub end: End,
    pub end_source: Option<Source>,
    /// Blocks are printed in this order. A new one shares the first number with its neighbour.
    pub position: (u32, u32),
    /// It seldom runs, and is printed after all the others.
    pub is_cold: bool,
    /// At the block's start. Any change of the depth is the last instruction of its block.
    pub depth: Depth,
}

/// A parameter, a variable in a function, or the prototype of an indirect call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// What comes before the name.
    pub kind: Text,
    pub name: Text,
    pub suffix: Text,
    pub bytes: u64,
    pub align: u64,
}

impl Variable {
    /// A `.param` of so many bytes.
    pub fn param(name: Text, bytes: u64, align: u64) -> Self {
        let (kind, suffix) = match bytes {
            4 | 8 if align == bytes => (format!(".param .b{}", bytes * 8), String::new()),
            _ => (format!(".param .align {align} .b8"), format!("[{bytes}]")),
        };
        Self {
            kind: kind.into(),
            name,
            suffix: suffix.into(),
            bytes,
            align,
        }
    }

    /// Whether it lies in a state space such as `.shared`.
    pub fn is_in(&self, space: &str) -> bool {
        self.kind.split(' ').any(|word| word == space)
    }

    /// A directive that has a label for its name.
    pub fn labelled(name: Text, directive: &str) -> Self {
        Self {
            kind: "".into(),
            name,
            suffix: format!(": {directive}").into(),
            bytes: 0,
            align: 1,
        }
    }
}

/// The bytes that the variables take, each padded to its alignment.
pub fn room_for<'a>(variables: impl Iterator<Item = &'a Variable>) -> u64 {
    let aligned = |it: &Variable| {
        it.bytes
            .checked_next_multiple_of(it.align)
            .unwrap_or(u64::MAX)
    };
    variables.map(aligned).fold(0, u64::saturating_add)
}

/// What new code must know of the kernel that its function belongs to.
#[derive(Clone, Copy, Default)]
pub struct Circumstances {
    /// It has a `finish!` or the like, which a lane must reach though others loop for ever.
    pub has_verdict: bool,
    /// A `cp.async` may be under way when a thread is cut.
    pub copies_asynchronously: bool,
    /// Constant memory is full, so the bells are in global memory.
    pub has_global_bells: bool,
    /// This function can call itself, so whatever it keeps over a call makes its stack frame larger.
    pub is_recursive: bool,
    /// Every place where a thread could be cut is to poll each time, for a sweep.
    pub is_for_sweep: bool,
}

#[derive(Clone, Debug)]
pub struct Header {
    /// Such as `.visible`.
    pub linkage: Text,
    pub is_kernel: bool,
    pub returns: Vec<Variable>,
    pub name: Text,
    pub params: Vec<Variable>,
    /// What stands between the parameters and the body.
    pub directives: Text,
}

#[derive(Clone)]
pub struct Function {
    pub header: Header,
    pub registers: Registers,
    pub variables: Vec<Variable>,
    /// The `.param` variables of its calls. Each block declares those that it uses, so a block with
    /// a call can be copied.
    pub call_params: FxHashMap<Text, Variable>,
    /// It uses the carry flag, which a call does not keep.
    pub reads_carry: bool,
    pub circumstances: Circumstances,
    blocks: Vec<Block>,
    fresh_names: u32,
}

impl Function {
    pub fn new(header: Header) -> Self {
        let mut function = Self {
            header,
            registers: Registers::new(),
            variables: Vec::new(),
            call_params: FxHashMap::default(),
            reads_carry: false,
            circumstances: Circumstances::default(),
            blocks: Vec::new(),
            fresh_names: 0,
        };
        function.append_block();
        function
    }

    pub fn len(&self) -> usize {
        self.blocks.len()
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len()).map(BlockId::new)
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.code)
    }

    pub fn mentions(&self, reg: Reg) -> bool {
        self.instructions()
            .any(|it| it.registers().any(|named| named == reg))
    }

    pub fn fresh_name(&mut self) -> Text {
        self.fresh_names += 1;
        format!("{PREFIX}v{}", self.fresh_names).into()
    }

    pub fn declare(&mut self, variable: Variable) {
        match variable.kind.starts_with(".param") {
            true => _ = self.call_params.insert(variable.name.clone(), variable),
            false => self.variables.push(variable),
        }
    }

    /// Whether the instruction passes an argument to a call, or takes a result from one.
    pub fn uses_call_param(&self, instruction: &Instruction) -> bool {
        instruction.has("param")
            && instruction
                .names()
                .any(|it| self.call_params.contains_key(it))
    }

    /// An empty block after all the others, which returns.
    pub fn append_block(&mut self) -> BlockId {
        let id = BlockId::new(self.blocks.len());
        self.blocks.push(Block {
            code: Vec::new(),
            end: End::Return,
            end_source: None,
            position: (id.0, 0),
            is_cold: false,
            depth: Depth::default(),
        });
        id
    }

    /// A new block that is like `neighbour` in all but its code, and is printed after it and after
    /// the blocks that were put there before.
    pub fn add_block(&mut self, neighbour: BlockId, code: Vec<Instruction>, end: End) -> BlockId {
        let id = BlockId::new(self.blocks.len());
        let like = &self[neighbour];
        self.blocks.push(Block {
            code,
            end,
            position: (like.position.0, id.0),
            ..*like
        });
        id
    }

    /// A new block on the way from `from` to `to`, at the depth of `to`.
    pub fn split_edge(&mut self, from: BlockId, to: BlockId) -> BlockId {
        let between = self.add_block(from, Vec::new(), End::Jump(to));
        self[between].depth = self[to].depth;
        self[from].end.redirect(to, between);
        between
    }

    /// Copies the blocks to after `neighbour`. Jumps among them lead to the copies.
    pub fn copy_blocks(
        &mut self,
        blocks: &[BlockId],
        neighbour: BlockId,
    ) -> FxHashMap<BlockId, BlockId> {
        let mut in_order = blocks.to_vec();
        in_order.sort_by_key(|&block| self[block].position);
        let mut copies = FxHashMap::default();
        for block in in_order {
            let copy = BlockId::new(self.blocks.len());
            self.blocks.push(Block {
                position: (self[neighbour].position.0, copy.0),
                ..self[block].clone()
            });
            copies.insert(block, copy);
        }
        for &copy in copies.values() {
            self[copy]
                .end
                .retarget(|target| *copies.get(&target).unwrap_or(&target));
        }
        copies
    }

    /// Leaves as few blocks as it can. Labels that nothing jumps to then no longer part a call from
    /// its arguments.
    pub fn simplify(&mut self) {
        self.skip_empty_blocks();
        self.remove_unreachable();
        let mut ways_in = vec![0; self.blocks.len()];
        for to in self.blocks.iter().flat_map(|block| block.end.successors()) {
            ways_in[to.index()] += 1;
        }
        for block in self.ids().skip(1) {
            while let End::Jump(next) = self[block].end
                && ways_in[next.index()] == 1
                && next != block
            {
                let code = std::mem::take(&mut self[next].code);
                self[block].code.extend(code);
                self[block].end = std::mem::replace(&mut self[next].end, End::Trap);
                self[block].end_source = self[next].end_source;
            }
        }
        self.remove_unreachable();
    }

    /// Makes jumps go past blocks that only jump on.
    fn skip_empty_blocks(&mut self) {
        let mut targets = Vec::from_iter(self.ids());
        // Backwards, so that a run of such blocks is mostly skipped in one step. Two rounds serve the
        // jumps that lead back.
        for block in self.ids().rev().chain(self.ids().rev()) {
            if let (End::Jump(to), true) = (&self[block].end, self[block].code.is_empty()) {
                targets[block.index()] = targets[to.index()];
            }
        }
        for block in &mut self.blocks {
            block.end.retarget(|target| targets[target.index()]);
        }
    }

    /// Drops the blocks that cannot run, and numbers the rest afresh in the order of their positions.
    pub fn remove_unreachable(&mut self) {
        let mut is_reached = vec![false; self.blocks.len()];
        let mut pending = vec![BlockId::ENTRY];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut is_reached[block.index()], true) {
                pending.extend(self[block].end.successors());
            }
        }
        let all = self.ids().zip(std::mem::take(&mut self.blocks));
        let mut kept = Vec::from_iter(all.filter(|(id, _)| is_reached[id.index()]));
        kept.sort_by_key(|(_, block)| block.position);
        let mut renumbered = vec![BlockId::ENTRY; is_reached.len()];
        for (new, (old, _)) in kept.iter().enumerate() {
            renumbered[old.index()] = BlockId::new(new);
        }
        for (new, (_, mut block)) in (0..).zip(kept) {
            block.end.retarget(|target| renumbered[target.index()]);
            block.position = (new, 0);
            self.blocks.push(block);
        }
    }
}

impl Index<BlockId> for Function {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }
}

impl IndexMut<BlockId> for Function {
    fn index_mut(&mut self, id: BlockId) -> &mut Block {
        &mut self.blocks[id.index()]
    }
}
