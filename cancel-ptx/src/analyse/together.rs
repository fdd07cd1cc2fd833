//! Which meetings all the threads of a block, or of a warp, come to as one.
//!
//! Threads are *together* at a meeting if all that will ever meet again are at that very
//! instruction. They stay so through a branch that is the same for all, through one whose sides
//! join again before the next meeting, and through one that sends some off for good, as an early
//! return does. Any other branch parts them:
//!
//! ```text
//! if tid == 0 { a(); bar } else { bar }    // the two barriers pair up: they are apart
//! if tid == 0 { a() }  bar                 // together
//! if tid >= n { return }  bar              // together
//! ```

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::NodeIndex;

use super::flow::{self, Flow};
use crate::ir::{BlockId, Effect, Function, Instruction, Operand, Reg, Unit};
use crate::slow_path::BELLS;

/// What the rest of the program tells about a function.
pub struct Surroundings {
    /// For each block, the largest unit that may meet in the functions that it calls.
    pub calls_meet: Vec<Option<Unit>>,
    /// Nothing but barriers orders memory. Threads that load one address between the same two
    /// barriers then get one value, unless the program has a data race.
    pub only_barriers_order: bool,
}

/// For one unit.
pub struct Together {
    /// For each block, whether it can lead to a meeting.
    pub leads_to_meeting: Vec<bool>,
    /// For each block, whether threads may be at different meetings while one is here.
    pub is_apart: Vec<bool>,
    /// For each block, whether some threads may run it while others do not.
    pub is_divergent: Vec<bool>,
    /// For each register, whether it may differ between threads.
    varies: Vec<bool>,
}

/// The analysis for both units.
pub struct Units {
    warp: Together,
    block: Together,
}

impl std::ops::Index<Unit> for Units {
    type Output = Together;

    fn index(&self, unit: Unit) -> &Together {
        if unit == Unit::Warp {
            &self.warp
        } else {
            &self.block
        }
    }
}

impl Units {
    pub fn new(function: &Function, flow: &Flow, surroundings: &Surroundings) -> Self {
        let analyse = |unit, regroups: &dyn Fn(BlockId) -> bool| {
            Analysis {
                function,
                flow,
                surroundings,
                unit,
                regroups,
            }
            .run()
        };
        let block = analyse(Unit::Block, &|_| false);
        let warp = analyse(Unit::Warp, &|at| block.holds_all(function, at, Unit::Block));
        Self { warp, block }
    }
}

impl Together {
    pub fn is_uniform(&self, reg: Reg) -> bool {
        !self.varies[reg.index()]
    }

    /// Whether the block is a meeting at which every thread of `unit` that has not left is present.
    pub fn holds_all(&self, function: &Function, block: BlockId, unit: Unit) -> bool {
        let meeting = function.meeting(block).filter(|&(_, of)| of == unit);
        meeting.is_some_and(|(it, _)| names_whole_unit(it)) && !self.is_apart[block.index()]
    }
}

/// False for a collective under a mask that may leave lanes out.
fn names_whole_unit(meeting: &Instruction) -> bool {
    match meeting.effect() {
        Effect::Collective(Some(mask)) => *mask == Operand::Int(-1),
        _ => true,
    }
}

struct Analysis<'a> {
    function: &'a Function,
    flow: &'a Flow,
    surroundings: &'a Surroundings,
    unit: Unit,
    /// Whether the block is a meeting of a larger unit, which brings this one together again.
    regroups: &'a dyn Fn(BlockId) -> bool,
}

impl Analysis<'_> {
    fn calls_meeting(&self, block: BlockId) -> bool {
        self.surroundings.calls_meet[block.index()] >= Some(self.unit)
    }

    fn meets(&self, block: BlockId) -> bool {
        self.function
            .meeting(block)
            .is_some_and(|(_, unit)| unit == self.unit)
            || self.calls_meeting(block)
    }

    fn run(&self) -> Together {
        let function = self.function;
        // What callers do is not looked at, so in any other function everything may differ.
        let is_unknown = !function.header.is_kernel;
        let mut found = Together {
            leads_to_meeting: vec![false; function.len()],
            is_apart: vec![is_unknown; function.len()],
            is_divergent: vec![is_unknown; function.len()],
            varies: vec![is_unknown; function.registers.len()],
        };
        let meetings = function.ids().filter(|&block| self.meets(block));
        flow::reach(&mut found.leads_to_meeting, meetings, |at| {
            self.flow.predecessors(at).iter().copied()
        });
        if !is_unknown && found.leads_to_meeting[BlockId::ENTRY.index()] {
            self.spread(&mut found);
        }
        found
    }

    /// Follows what differs between threads: from registers to the branches on them, and from a
    /// branch to all that is written before its sides have joined.
    fn spread(&self, found: &mut Together) {
        let (function, is_live) = (self.function, found.leads_to_meeting.clone());
        let live = |block: &BlockId| is_live[block.index()];
        let onward = |block: BlockId| function[block].end.successors().filter(live);
        let exit = NodeIndex::new(function.len());
        let backwards = function.ids().filter(live).flat_map(|block| {
            let ends_here = self.meets(block) || (self.regroups)(block);
            let next = onward(block)
                .filter(move |_| !ends_here)
                .map(BlockId::index);
            next.chain(ends_here.then_some(exit.index()))
                .map(move |next| (next, block.index()))
        });
        let joins = simple_fast(&flow::graph(function.len() + 1, backwards), exit);

        let (mut readers, mut choosers) = (
            vec![Vec::new(); found.varies.len()],
            vec![Vec::new(); found.varies.len()],
        );
        let (mut varying, mut parted) = (Vec::new(), Vec::new());
        for block in function.ids().filter(live) {
            for instruction in &function[block].code {
                match self.result(instruction) {
                    Result::Varies => varying.extend(instruction.writes()),
                    Result::AsOperands => instruction
                        .registers()
                        .for_each(|reg| readers[reg.index()].push(instruction)),
                    Result::Uniform => {}
                }
            }
            if let Some(reg) = function[block].end.chooser() {
                choosers[reg.index()].push(block);
            }
            parted.extend(self.calls_meeting(block).then_some(block));
        }
        let mut last_visit = vec![None; function.len()];
        while !(varying.is_empty() && parted.is_empty()) {
            let mut diverge = |block: BlockId, varying: &mut Vec<Reg>| {
                if !std::mem::replace(&mut found.is_divergent[block.index()], true) {
                    varying.extend(function[block].code.iter().flat_map(Instruction::writes));
                }
            };
            if let Some(block) = parted.pop() {
                if !(self.regroups)(block)
                    && !std::mem::replace(&mut found.is_apart[block.index()], true)
                {
                    diverge(block, &mut varying);
                    parted.extend(onward(block));
                }
                continue;
            }
            let reg = varying.pop().expect("one of the two has something");
            if std::mem::replace(&mut found.varies[reg.index()], true) {
                continue;
            }
            varying.extend(
                readers[reg.index()]
                    .iter()
                    .flat_map(|reader| reader.writes()),
            );
            for &branch in &choosers[reg.index()] {
                let mut sides = Vec::from_iter(onward(branch));
                sides.dedup();
                let join = joins.immediate_dominator(flow::node(branch));
                if sides.len() < 2 {
                    continue;
                } else if join == Some(exit) {
                    parted.append(&mut sides);
                }
                while let Some(block) = sides.pop() {
                    if Some(flow::node(block)) != join
                        && last_visit[block.index()].replace(join) != Some(join)
                    {
                        diverge(block, &mut varying);
                        sides.extend(onward(block));
                    }
                }
            }
        }
    }

    fn result(&self, instruction: &Instruction) -> Result {
        const UNIFORM_REGISTERS: [&str; 3] = ["%ntid", "%ctaid", "%nctaid"];
        let varies = |name: &str| match name.starts_with('%') {
            true => !UNIFORM_REGISTERS.contains(&name.split('.').next().unwrap_or(name)),
            false => name == BELLS || self.function.call_params.contains_key(name),
        };
        let is_plain_load = !["volatile", "relaxed", "acquire", "mmio"]
            .iter()
            .any(|it| instruction.has(it));
        let is_steady = match instruction.name() {
            "ld" if instruction.has("param")
                || instruction.has("const")
                || instruction.has("nc") =>
            {
                true
            }
            "ld" if instruction.has("global") || instruction.has("shared") => {
                is_plain_load && self.surroundings.only_barriers_order
            }
            "bar" | "barrier" | "vote" | "redux" => {
                let is_shared =
                    instruction.meets() >= Some(self.unit) && names_whole_unit(instruction);
                return if is_shared {
                    Result::Uniform
                } else {
                    Result::Varies
                };
            }
            _ => instruction.is_pure() && !instruction.has("local"),
        };
        match is_steady && !instruction.names().any(varies) {
            true => Result::AsOperands,
            false => Result::Varies,
        }
    }
}

/// Whether what an instruction writes differs between threads.
enum Result {
    Uniform,
    AsOperands,
    Varies,
}

/// Whether the instruction can order memory between threads other than as a barrier does.
pub fn orders_memory(instruction: &Instruction) -> bool {
    matches!(instruction.name(), "fence" | "membar" | "mbarrier")
        || matches!(instruction.effect(), Effect::Barrier(barrier) if barrier.count.is_some())
        || ["acquire", "acq_rel"].iter().any(|it| instruction.has(it))
}
