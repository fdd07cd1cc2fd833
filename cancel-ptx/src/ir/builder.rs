//! Writes new code into a function.

use super::{BlockId, End, Function, Guard, Instruction, Reg, Source};

/// Adds to the end of a block. A branch moves it on to a new block, which inherits the old end.
pub struct Builder<'f> {
    pub function: &'f mut Function,
    pub block: BlockId,
    /// Of the instruction that is being rewritten.
    source: Option<Source>,
}

/// Adds instructions that are written as PTX, with registers and operands as format arguments.
macro_rules! emit {
    ($builder:expr, $($text:tt)+) => {{
        let text = format!($($text)+);
        $builder.extend($crate::parse::template(&text))
    }};
}
pub(crate) use emit;

impl<'f> Builder<'f> {
    pub fn at_end(function: &'f mut Function, block: BlockId) -> Self {
        Self {
            source: function[block].end_source,
            function,
            block,
        }
    }

    pub fn push(&mut self, mut instruction: Instruction) {
        instruction.source = instruction.source.or(self.source);
        self.function[self.block].code.push(instruction);
    }

    pub fn extend(&mut self, code: impl IntoIterator<Item = Instruction>) {
        code.into_iter()
            .for_each(|instruction| self.push(instruction));
    }

    /// New registers of these sizes.
    pub fn fresh<const N: usize>(&mut self, bits: [u32; N]) -> [Reg; N] {
        bits.map(|bits| self.function.registers.fresh(bits))
    }

    pub fn end(&mut self, end: End) {
        self.function[self.block].end = end;
    }

    /// Goes on in a new block.
    pub fn split(&mut self) -> BlockId {
        let end = self.function[self.block].end.clone();
        let next = self.function.add_block(self.block, Vec::new(), end);
        self.end(End::Jump(next));
        self.block = next;
        next
    }

    /// Adds instructions in a block of their own. The analyses expect that of a barrier, a collective
    /// and an `#[on_cut]` mark.
    pub fn alone(&mut self, code: impl FnOnce(&mut Self)) {
        self.split();
        code(self);
        self.split();
    }

    /// Adds code that runs only if the guard holds.
    pub fn when(&mut self, guard: Guard, code: impl FnOnce(&mut Self)) {
        let before = self.block;
        let then = self.split();
        code(self);
        let after = self.split();
        self.function[before].end = End::branch(guard, then, after);
    }

    /// Adds a way out of the kernel, through `code`.
    pub fn exit_if(&mut self, predicate: Reg, code: impl FnOnce(&mut Builder)) {
        let test = self.block;
        let leaving = self.function.add_block(test, Vec::new(), End::Exit);
        let next = self.split();
        self.function[test].end = End::when(predicate, leaving, next);
        self.function[leaving].is_cold = true;
        code(&mut Builder::at_end(self.function, leaving));
    }

    /// As [`Self::when`], for a predicate that is seldom true.
    pub fn rarely(&mut self, predicate: Reg, code: impl FnOnce(&mut Self)) {
        let was_cold = self.function[self.block].is_cold;
        self.when(predicate.into(), |this| {
            this.function[this.block].is_cold = true;
            code(this);
        });
        self.function[self.block].is_cold = was_cold;
    }
}

impl Function {
    /// Lets `replace` write new code in the place of each instruction that is `wanted`.
    pub fn rewrite(
        &mut self,
        wanted: impl Fn(&Instruction) -> bool,
        mut replace: impl FnMut(&mut Builder, Instruction),
    ) {
        for block in self.ids() {
            self.rewrite_block(block, &wanted, &mut replace);
        }
        self.remove_unreachable();
    }

    /// As [`Self::rewrite`] for one block. The function's other blocks keep their numbers.
    pub fn rewrite_block(
        &mut self,
        block: BlockId,
        wanted: impl Fn(&Instruction) -> bool,
        mut replace: impl FnMut(&mut Builder, Instruction),
    ) {
        if !self[block].code.iter().any(&wanted) {
            return;
        }
        let code = std::mem::take(&mut self[block].code);
        let mut builder = Builder::at_end(self, block);
        for instruction in code {
            builder.source = instruction.source;
            match wanted(&instruction) {
                true => replace(&mut builder, instruction),
                false => builder.push(instruction),
            }
        }
    }

    /// Lets `code` write what runs before everything else.
    pub fn prepend(&mut self, code: impl FnOnce(&mut Builder)) {
        self.insert(BlockId::ENTRY, 0, code);
    }

    /// Lets `code` write what runs before the block's instruction at `index`. What was before that stays in
    /// this block.
    pub fn insert(&mut self, block: BlockId, index: usize, code: impl FnOnce(&mut Builder)) {
        let rest = self[block].code.split_off(index);
        let mut builder = Builder::at_end(self, block);
        code(&mut builder);
        builder.extend(rest);
    }
}
