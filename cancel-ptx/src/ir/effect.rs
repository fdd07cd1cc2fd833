//! What an instruction means for stopping: whether threads meet at it, or it calls, or is a mark.

use super::{BlockId, Function, Instruction, MARK_PREFIX, Operand, Reg, Registers, Routine};

pub enum Effect<'a> {
    /// It concerns its own thread alone.
    Ordinary,
    /// The lanes of a mask meet. `None` stands for the whole warp.
    Collective(Option<&'a Operand>),
    Barrier(Barrier<'a>),
    /// It waits for an mbarrier, and gives up after a while.
    MbarrierWait,
    /// Once a thread has come here, no other of this unit may be cut, and nothing can repair that.
    NeedsWhole(Unit),
    /// A call of the user's.
    Call,
    SlowPath,
    Mark(Mark),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Warp,
    Block,
    Launch,
}

/// `bar` or `barrier`, among the threads of a block.
pub struct Barrier<'a> {
    pub id: &'a Operand,
    /// How many threads take part, if not all.
    pub count: Option<&'a Operand>,
    pub action: BarrierAction,
    /// All lanes of a warp must come to this very instruction.
    pub is_aligned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BarrierAction {
    Wait,
    Arrive,
    /// Wait, and combine a predicate of each thread.
    Reduce,
}

/// What cancel-device's `hooks` write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The protocol's version and the kernel's options.
    Kernel,
    ResultSize,
    /// An index and four bytes of the result type's name.
    ResultName,
    /// Gives the address of the hidden parameter.
    Launch,
    /// Gives zero, which the optimiser did not know.
    False,
    Unreachable,
    BeginNoPoll,
    EndNoPoll,
    /// Gives 1 if the thread must leave. It has the depth up to which it polls, and `every` or zero.
    Poll,
    /// The same for an `#[on_cut]` loop, with a `CutBy` in the lowest two bits of the depth.
    OnCut,
    /// The code of an `#[on_cut]` follows.
    Saving,
    Leave,
    Progress,
    Verdict,
    /// One of another version.
    Unknown,
}

const MARKS: [(&str, Mark); 14] = [
    ("kernel", Mark::Kernel),
    ("result_size", Mark::ResultSize),
    ("result_name", Mark::ResultName),
    ("launch", Mark::Launch),
    ("false", Mark::False),
    ("unreachable", Mark::Unreachable),
    ("begin_no_poll", Mark::BeginNoPoll),
    ("end_no_poll", Mark::EndNoPoll),
    ("poll", Mark::Poll),
    ("on_cut", Mark::OnCut),
    ("saving", Mark::Saving),
    ("leave", Mark::Leave),
    ("progress", Mark::Progress),
    ("verdict", Mark::Verdict),
];

/// No real opcode starts like this. The mark's name follows.
const MARK_OPCODE: &str = "@mark.";

impl Function {
    /// The meeting that the block consists of, if it is one.
    pub fn meeting(&self, block: BlockId) -> Option<(&Instruction, Unit)> {
        let first = self[block].code.first()?;
        Some((first, first.meets()?))
    }

    /// The routines of the slow path that the block calls.
    pub fn routines(&self, block: BlockId) -> impl Iterator<Item = Routine> {
        let always_run = self[block].code.iter().filter(|it| it.guard.is_none());
        always_run.filter_map(Instruction::routine)
    }
}

impl Instruction {
    /// If these two are a mark as it is written in PTX, the one instruction that stands for it. That
    /// has an opcode of its own, and its operands are the mark's result and its two constants.
    pub fn mark_of(&self, second: &Self, registers: &Registers) -> Option<Self> {
        let ([Operand::Reg(marker), constants @ ..], [result @ Operand::Reg(_), _]) =
            (&self.operands[..], &second.operands[..])
        else {
            return None;
        };
        let name = registers.written_name(*marker)?.strip_prefix(MARK_PREFIX)?;
        (constants.len() == 2).then(|| Self {
            opcode: format!("{MARK_OPCODE}{name}").into(),
            operands: [std::slice::from_ref(result), constants].concat(),
            ..self.clone()
        })
    }

    pub fn mark_name(&self) -> Option<&str> {
        self.opcode.strip_prefix(MARK_OPCODE)
    }

    pub fn as_mark(&self) -> Option<Mark> {
        let name = self.mark_name()?;
        let known = MARKS.iter().find(|(known, _)| *known == name);
        Some(known.map_or(Mark::Unknown, |&(_, mark)| mark))
    }

    /// A mark's result and its constants.
    pub fn mark_operands(&self) -> (Reg, [u32; 2]) {
        let constant = |at: usize| match self.operands[at] {
            Operand::Int(number) => number as u32,
            _ => 0,
        };
        let result = self.operands[0]
            .as_reg()
            .expect("it was recognised by that");
        (result, [constant(1), constant(2)])
    }

    pub fn routine(&self) -> Option<Routine> {
        Routine::named(self.as_call()?.target.as_name()?)
    }

    pub fn effect(&self) -> Effect<'_> {
        if let Some(mark) = self.as_mark() {
            return Effect::Mark(mark);
        }
        let crosses_blocks = self.opcode.contains("::cluster") && self.name() != "cp"
            || self.opcode.contains("multicast")
            || self.opcode.contains("cta_group::2");
        match self.name() {
            "call" => self.routine().map_or(Effect::Call, |_| Effect::SlowPath),
            "barrier" if self.has("cluster") => Effect::NeedsWhole(Unit::Launch),
            "mapa" | "clusterlaunchcontrol" => Effect::NeedsWhole(Unit::Launch),
            _ if crosses_blocks => Effect::NeedsWhole(Unit::Launch),
            "bar" if self.has("warp") => Effect::Collective(self.operands.last()),
            "bar" | "barrier" => self.barrier().map_or(Effect::Ordinary, Effect::Barrier),
            "wgmma" | "setmaxnreg" | "tcgen05" => Effect::NeedsWhole(Unit::Block),
            // The block's shared memory must outlive such a copy.
            "cp" if self.has("bulk") && self.has("shared") => Effect::NeedsWhole(Unit::Block),
            "mbarrier" if self.has("try_wait") || self.has("test_wait") => Effect::MbarrierWait,
            _ if self.has("aligned") || self.name() == "wmma" => Effect::Collective(None),
            _ if self.has("sync") => Effect::Collective(self.operands.last()),
            _ => Effect::Ordinary,
        }
    }

    /// `None` if it is malformed, which ptxas will report.
    fn barrier(&self) -> Option<Barrier<'_>> {
        let (action, operands) = match &self.operands[..] {
            [_, between @ .., _] if self.has("red") => (BarrierAction::Reduce, between),
            all if self.has("arrive") => (BarrierAction::Arrive, all),
            all => (BarrierAction::Wait, all),
        };
        Some(Barrier {
            id: operands.first()?,
            count: operands.get(1),
            action,
            is_aligned: self.name() == "bar" || self.has("aligned"),
        })
    }

    /// Whether it is arithmetic, which only writes a register. It may be false for some that are.
    pub fn is_pure(&self) -> bool {
        const PURE: [&str; 32] = [
            "mov", "cvt", "cvta", "add", "sub", "mul", "mad", "div", "rem", "neg", "abs", "min",
            "max", "and", "or", "xor", "not", "shl", "shr", "shf", "lop3", "prmt", "bfe", "bfi",
            "bfind", "clz", "popc", "brev", "setp", "selp", "fma", "sqrt",
        ];
        PURE.contains(&self.name())
    }

    /// The threads that meet at it, if an exit releases them: a warp's, or the whole block's.
    pub fn meets(&self) -> Option<Unit> {
        match self.effect() {
            Effect::Collective(_) => Some(Unit::Warp),
            Effect::Barrier(Barrier { count: None, .. }) => Some(Unit::Block),
            _ => None,
        }
    }

    /// How much it changes the number of regions that do not poll.
    pub fn no_poll_change(&self) -> Option<i64> {
        match (self.name(), &self.operands[..]) {
            ("add", [Operand::Reg(Reg::NO_POLL), _, Operand::Int(change)]) => Some(*change),
            _ => None,
        }
    }
}
