//! Which meetings a cut thread could miss, and which of those notice it.

use super::calls::{self, Calls};
use super::checks::is_checked;
use super::flow::{self, Flow};
use super::together::{self, Surroundings, Units};
use crate::ir::{BlockId, Effect, End, Function, Operand, Routine, Unit};
use crate::program::{KERNEL, Program};
use crate::slow_path::block_size_in;

/// What holds of each function of a program, with all that it calls.
pub struct Summaries {
    pub meets: Vec<Option<Unit>>,
    splits: Vec<Split>,
    /// A thread of the kernel may be cut while others of its block go on.
    pub has_cuts: bool,
    only_barriers_order: bool,
}

impl Summaries {
    pub fn new(program: &Program, calls: &Calls) -> Self {
        let splits = calls.greatest(|at| {
            splits(&program.functions[at])
                .into_iter()
                .max()
                .unwrap_or_default()
        });
        Self {
            meets: calls.meetings(program),
            has_cuts: splits[KERNEL] >= Split::Block,
            splits,
            only_barriers_order: !calls.any(program, together::orders_memory)[KERNEL],
        }
    }

    pub fn surroundings(&self, function: &Function, sites: &[calls::Site]) -> Surroundings {
        Surroundings {
            calls_meet: calls::per_block(function.len(), sites, &self.meets),
            only_barriers_order: self.only_barriers_order,
        }
    }
}

/// What may be left with only some of its threads.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Split {
    #[default]
    Nothing,
    /// Lanes that meet leave as one, after another thread was cut.
    Block,
    /// A thread is cut on its own, which splits its block too.
    Warp,
}

/// For each block.
fn splits(function: &Function) -> Vec<Split> {
    let split = |routine| match routine {
        Routine::Leave | Routine::FinishPoll | Routine::PollByAddress | Routine::HeedBell => {
            Split::Warp
        }
        Routine::EnterWarp | Routine::AfterShortBallot | Routine::CountedBarrier => Split::Block,
        _ => Split::Nothing,
    };
    let of_block = |block| {
        function
            .routines(block)
            .map(split)
            .max()
            .unwrap_or_default()
    };
    function.ids().map(of_block).collect()
}

/// A barrier or collective.
pub struct Meeting {
    pub block: BlockId,
    /// Threads that meet here may have come to different instructions.
    pub is_apart: bool,
    /// Threads could pass it though one of theirs was cut.
    pub is_unsafe: bool,
}

/// The function's meetings of this unit.
pub fn meetings(
    function: &Function,
    sites: &[calls::Site],
    summaries: &Summaries,
    unit: Unit,
) -> Vec<Meeting> {
    let of_unit = |&block: &BlockId| function.meeting(block).is_some_and(|(_, of)| of == unit);
    let blocks = Vec::from_iter(function.ids().filter(of_unit));
    if blocks.is_empty() {
        return Vec::new();
    }
    let flow = Flow::new(function);
    let units = Units::new(function, &flow, &summaries.surroundings(function, sites));
    let least = if unit == Unit::Warp {
        Split::Warp
    } else {
        Split::Block
    };
    let in_calls = calls::per_block(function.len(), sites, &summaries.splits);
    let is_cut = Vec::from_iter(
        splits(function)
            .into_iter()
            .zip(in_calls)
            .map(|(own, called)| own.max(called) >= least),
    );
    let follows_cut = after_cuts(function, &flow, &units, unit, &is_cut);
    let meeting = |block: BlockId| {
        // Threads at different instructions may meet each other, so either all such meetings count their
        // threads or none does.
        let is_apart = units[unit].is_apart[block.index()];
        let may_miss = summaries.has_cuts && (is_apart || follows_cut[block.index()]);
        let is_safe = head_count(function, block).is_some()
            || follows_head_count(function, &flow, block)
            || is_checked(function, block);
        Meeting {
            block,
            is_apart,
            is_unsafe: may_miss && !is_safe,
        }
    };
    blocks.into_iter().map(meeting).collect()
}

/// For each block, whether a thread of the unit may have been cut since all last met. It takes
/// each meeting to be safe, and so to let only whole units pass.
fn after_cuts(
    function: &Function,
    flow: &Flow,
    units: &Units,
    unit: Unit,
    is_cut: &[bool],
) -> Vec<bool> {
    let together = &units[unit];
    let cuts = |&block: &BlockId| is_cut[block.index()];
    let mut leads_to_cut = vec![false; function.len()];
    flow::reach(&mut leads_to_cut, function.ids().filter(cuts), |at| {
        flow.predecessors(at).iter().copied()
    });
    // A thread that will meet nobody again can still be cut, with its work undone.
    let sends_some_to_cut = |block: BlockId| {
        let end = &function[block].end;
        let only_some = together.is_divergent[block.index()]
            || end.chooser().is_some_and(|it| !together.is_uniform(it));
        only_some
            && end
                .successors()
                .any(|to| leads_to_cut[to.index()] && !together.leads_to_meeting[to.index()])
    };
    let sources = function
        .ids()
        .filter(|&block| cuts(&block) || sends_some_to_cut(block));
    let mut follows_cut = vec![false; function.len()];
    flow::reach(
        &mut follows_cut,
        sources.flat_map(|block| function[block].end.successors()),
        |block| {
            let holds_all = |unit| units[unit].holds_all(function, block, unit);
            let is_whole_again = holds_all(unit) || holds_all(Unit::Block);
            function[block]
                .end
                .successors()
                .filter(move |_| !is_whole_again)
        },
    );
    follows_cut
}

/// A meeting that counts its threads, and calls the slow path if any is missing.
struct HeadCount<'f> {
    /// Which barrier it is, or which lanes it names.
    of: &'f Operand,
    /// The blocks from which it goes on.
    last: [BlockId; 2],
}

fn head_count(function: &Function, block: BlockId) -> Option<HeadCount<'_>> {
    let (meeting, _) = function.meeting(block)?;
    let End::Jump(test) = function[block].end else {
        return None;
    };
    let End::Branch {
        predicate,
        if_true: short,
        ..
    } = function[test].end
    else {
        return None;
    };
    let (compare, before) = function[test].code.split_last()?;
    let (expected, vote, of, routine) = match (&*meeting.opcode, &meeting.operands[..], before) {
        ("vote.sync.ballot.b32", [_, vote, mask], []) => {
            (mask.clone(), vote, mask, Routine::AfterShortBallot)
        }
        (opcode, [_, id, vote], _) => {
            let routine = match opcode {
                "bar.red.popc.u32" => Routine::AfterShortBarrier,
                "barrier.red.popc.u32" => Routine::AfterShortUnalignedBarrier,
                _ => return None,
            };
            (block_size_in(before)?.into(), vote, id, routine)
        }
        _ => return None,
    };
    let compares = [predicate.into(), meeting.operands[0].clone(), expected];
    let asks = function.routines(short).eq([routine]);
    let is_right = *vote == Operand::Int(1)
        && &*compare.opcode == "setp.ne.u32"
        && compare.operands == compares;
    (asks && is_right).then_some(HeadCount {
        of,
        last: [test, short],
    })
}

/// Whether a head count of the same threads comes just before the meeting.
fn follows_head_count(function: &Function, flow: &Flow, block: BlockId) -> bool {
    let threads = match function[block].code[0].effect() {
        Effect::Collective(mask) => mask.unwrap_or(&Operand::Int(-1)),
        Effect::Barrier(barrier) => barrier.id,
        _ => return false,
    };
    let mut first = block;
    while let &[only] = flow.predecessors(first)
        && function[only].code.is_empty()
    {
        first = only;
    }
    let counter = flow.dominator(first).and_then(|test| flow.dominator(test));
    let unit = |block| function.meeting(block).map(|(_, unit)| unit);
    counter
        .filter(|&counter| unit(counter) == unit(block))
        .and_then(|it| head_count(function, it))
        .is_some_and(|count| {
            count.of == threads
                && flow
                    .predecessors(first)
                    .iter()
                    .all(|from| count.last.contains(from))
        })
}
