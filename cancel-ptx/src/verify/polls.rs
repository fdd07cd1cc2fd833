//! Finds the polls in a function by what its instructions do.

use cancel_device::control::Pace;

use crate::analyse::flow::{Flow, reach};
use crate::ir::{BlockId, End, Function, Instruction, Operand, Reg, Routine};

/// Each list tells, for each block, whether a thread that passes it again and again is sure to poll.
pub struct Polls {
    /// Within one call of the function.
    pub in_loops: Vec<bool>,
    /// Even if each pass is in another call.
    pub across_calls: Vec<bool>,
    /// The block comes right after a poll, or after a look at the deadline.
    follows_poll: Vec<bool>,
    /// The block runs at most once in a call.
    runs_once: Vec<bool>,
}

/// A branch that may skip a poll, though not for ever.
#[derive(Clone, Copy, PartialEq)]
enum Skip {
    /// Within a region that the user exempted.
    NoPoll,
    /// Until the clock passes the deadline.
    Deadline,
    /// Until this counter runs out.
    Countdown(Reg),
}

impl Polls {
    pub fn new(function: &Function, flow: &Flow) -> Self {
        let mut polls = heeded_polls(function, flow);
        let skips = Vec::from_iter(
            function
                .ids()
                .filter_map(|block| Some((block, skip(function, block)?))),
        );
        // A branch polls if its other side does. That may be a branch of another kind, so inner kinds come first.
        let pass = |polls: &mut Vec<bool>, wanted: &dyn Fn(Skip) -> bool| {
            for &(block, (_, otherwise)) in skips.iter().filter(|(_, (skip, _))| wanted(*skip)) {
                polls[block.index()] |= polls[otherwise.index()];
            }
        };
        pass(&mut polls, &|skip| skip == Skip::NoPoll);
        pass(&mut polls, &|skip| skip == Skip::Deadline);
        let follows_poll = Vec::from_iter(function.ids().map(|block| {
            polls[block.index()]
                || flow
                    .dominator(block)
                    .is_some_and(|before| polls[before.index()])
        }));
        let mut runs_once = vec![true; function.len()];
        for block in flow.cycles(|_| false).into_iter().flatten() {
            runs_once[block.index()] = false;
        }
        let mut is_refilled_early = vec![false; function.registers.len()];
        for block in function
            .ids()
            .filter(|it| !runs_once[it.index()] && !follows_poll[it.index()])
        {
            refills(&function[block].code).for_each(|reg| is_refilled_early[reg.index()] = true);
        }

        pass(&mut polls, &|skip| skip == Skip::Countdown(Reg::FUEL));
        let mut in_loops = polls.clone();
        pass(
            &mut in_loops,
            &|skip| matches!(skip, Skip::Countdown(counter) if !is_refilled_early[counter.index()]),
        );
        for block in function
            .ids()
            .filter(|&block| function[block].depth.never_polls())
        {
            (polls[block.index()], in_loops[block.index()]) = (false, false);
        }
        Self {
            in_loops,
            across_calls: polls,
            follows_poll,
            runs_once,
        }
    }

    /// Whether the deadline or the fuel is set again, other than by a poll, where that could happen
    /// for ever.
    pub fn can_be_put_off(&self, function: &Function, is_recursive: bool) -> bool {
        function.ids().any(|block| {
            let runs_once = self.runs_once[block.index()];
            let polls_here = function.routines(block).any(Routine::polls);
            refills(&function[block].code).any(|reg| match reg {
                Reg::DEADLINE => !(polls_here || runs_once && function.header.is_kernel),
                Reg::FUEL => !self.follows_poll[block.index()] && (is_recursive || !runs_once),
                _ => false,
            })
        })
    }
}

/// The register that gets the answer of the block's poll, if it has one that is `wanted`.
fn answer(function: &Function, block: BlockId, wanted: fn(Routine) -> bool) -> Option<Reg> {
    let code = &function[block].code;
    let call = code
        .iter()
        .position(|it| it.guard.is_none() && it.routine().is_some_and(wanted))?;
    code.get(call + 1)?.writes().next()
}

/// Whether the block has the first half of a gate's poll, and passes any answer but 0 to the second.
fn is_gate(function: &Function, block: BlockId) -> bool {
    let (
        Some(answer),
        Some(test),
        &End::Branch {
            predicate, if_true, ..
        },
    ) = (
        answer(function, block, Routine::is_quick_poll),
        function[block].code.last(),
        &function[block].end,
    )
    else {
        return false;
    };
    test.is(
        "setp.ne.u32",
        &[predicate.into(), answer.into(), Operand::Int(0)],
    ) && function.routines(if_true).eq([Routine::FinishPoll])
        && (function[if_true].code.iter())
            .any(|it| it.name() == "st" && it.operands.last() == Some(&answer.into()))
}

/// For each block, whether it is a gate's, or has a poll whose answer goes into a branch to code that
/// leaves.
fn heeded_polls(function: &Function, flow: &Flow) -> Vec<bool> {
    let answer = |block| answer(function, block, Routine::is_whole_poll);
    let has_gate =
        |block| is_gate(function, block) || function.routines(block).eq([Routine::PollByAddress]);
    if !function.ids().any(|block| answer(block).is_some()) {
        return function.ids().map(has_gate).collect();
    }
    let leads_to = |wanted: &dyn Fn(&BlockId) -> bool| {
        let mut leads = vec![false; function.len()];
        reach(&mut leads, function.ids().filter(wanted), |at| {
            flow.predecessors(at).iter().copied()
        });
        leads
    };
    let may_leave = leads_to(&|&block| function.routines(block).any(|it| it == Routine::Leave));
    let may_return = leads_to(&|&block| function[block].end == End::Return);
    let leaves = |to: BlockId| may_leave[to.index()] && !may_return[to.index()];
    let mut writers = vec![Vec::new(); function.registers.len()];
    for instruction in function.instructions() {
        instruction
            .writes()
            .for_each(|reg| writers[reg.index()].push(instruction));
    }
    let branches = function
        .ids()
        .map(|block| &function[block].end)
        .filter(|end| end.successors().any(leaves));
    let mut pending = Vec::from_iter(branches.filter_map(End::chooser));
    let mut is_heeded = vec![false; function.registers.len()];
    while let Some(reg) = pending.pop() {
        if !std::mem::replace(&mut is_heeded[reg.index()], true) {
            pending.extend(writers[reg.index()].iter().flat_map(|it| it.registers()));
        }
    }
    function
        .ids()
        .map(|block| has_gate(block) || answer(block).is_some_and(|reg| is_heeded[reg.index()]))
        .collect()
}

/// The registers that the code sets, other than by counting down or from a parameter or result.
fn refills(code: &[Instruction]) -> impl Iterator<Item = Reg> {
    let is_passed = |it: &Instruction| it.name() == "ld" && it.has("param");
    code.iter()
        .filter(move |it| decrement(it).is_none() && !is_passed(it))
        .flat_map(Instruction::writes)
}

/// The register that the instruction lowers by a constant.
fn decrement(instruction: &Instruction) -> Option<Reg> {
    match (
        &*instruction.opcode,
        &instruction.operands[..],
        instruction.guard,
    ) {
        ("add.s32", [Operand::Reg(to), Operand::Reg(from), Operand::Int(..0)], None)
            if to == from =>
        {
            Some(*to)
        }
        _ => None,
    }
}

/// If the block ends in such a branch, its kind and the side that does not skip.
fn skip(function: &Function, block: BlockId) -> Option<(Skip, BlockId)> {
    use Operand::{Int, Name};
    let End::Branch {
        predicate, if_true, ..
    } = function[block].end
    else {
        return None;
    };
    let (compare, before) = function[block].code.split_last()?;
    let [Operand::Reg(result), Operand::Reg(tested), Int(bound), ..] = compare.operands[..] else {
        return None;
    };
    let skip = match (&*compare.opcode, before) {
        ("setp.le.u32", _) if tested == Reg::NO_POLL => Skip::NoPoll,
        ("setp.gt.or.u32", [.., clock, subtract, bell_test])
            if clock.is(
                "mov.u32",
                &[clock.operands.first()?.clone(), Name("%clock".into())],
            ) && subtract.is(
                "sub.s32",
                &[
                    tested.into(),
                    Reg::DEADLINE.into(),
                    clock.operands[0].clone(),
                ],
            ) && bell_test.writes().all(|it| it != tested)
                && bound == Pace::HORIZON.into() =>
        {
            Skip::Deadline
        }
        ("setp.le.s32", [.., lower]) if decrement(lower) == Some(tested) && bound == 0 => {
            Skip::Countdown(tested)
        }
        _ => return None,
    };
    (result == predicate && compare.guard.is_none()).then_some((skip, if_true))
}
