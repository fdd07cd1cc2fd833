//! Replaces the marks of cancel-device with the code that they stand for.

use std::collections::BTreeMap;

use cancel_device::options::CutBy;

use crate::Cause;
use crate::analyse::flow::reachable;
use crate::ir::{BlockId, Builder, Effect, Function, Instruction, Mark, Reg, Routine, Unit, emit};
use crate::location::Finding;

/// `calls_meet` has, for each block, the largest unit that may meet in the functions that it calls.
pub fn expand(function: &mut Function, calls_meet: &[Option<Unit>]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let meets = |block: BlockId| {
        let is_barrier = |it: &Instruction| matches!(it.effect(), Effect::Barrier(_));
        function.meeting(block).is_some()
            || calls_meet[block.index()].is_some()
            || function[block].code.iter().any(is_barrier)
    };
    let mut by_block = Vec::new();
    for block in function.ids() {
        for mark in &function[block].code {
            let cause = match mark.as_mark() {
                Some(Mark::OnCut) => match is_cut_by_block(function, block, &meets) {
                    Some(votes) => {
                        by_block.push(votes);
                        None
                    }
                    None => Some(Cause::UnclearOnCut),
                },
                Some(Mark::Saving) => {
                    let is_met = after(function, block, |_| false).into_iter().any(meets);
                    (is_met || calls_meet[block.index()].is_some()).then_some(Cause::MeetingInOnCut)
                }
                _ => None,
            };
            findings.extend(cause.map(|cause| Finding::new(cause, function, mark.source)));
        }
    }

    // All loops with one `every` count down together, so no nest of short ones escapes its poll.
    let mut counters = BTreeMap::new();
    let mut by_block = by_block.into_iter();
    let is_replaced = |it: &Instruction| {
        matches!(
            it.as_mark(),
            Some(Mark::Launch | Mark::Poll | Mark::OnCut | Mark::Saving | Mark::Leave)
        )
    };
    function.rewrite(is_replaced, |builder, mark| {
        let (result, [depth, every]) = mark.mark_operands();
        match mark.as_mark() {
            Some(Mark::Launch) => {
                let job = builder.job();
                emit!(builder, "mov.u64 {result}, {job};");
            }
            Some(Mark::Leave) => builder.call(Routine::Leave, &[]),
            Some(Mark::Poll) => poll(builder, result, depth, every, &mut counters),
            Some(Mark::OnCut) => {
                poll(builder, result, depth >> 2, every, &mut counters);
                if by_block.next() == Some(true) {
                    let [stopped] = builder.fresh([1]);
                    emit!(builder, "setp.ne.u32 {stopped}, {result}, 0;");
                    builder.alone(|builder| {
                        emit!(builder, "bar.red.popc.u32 {result}, 0, {stopped};")
                    });
                }
            }
            _ => {}
        }
    });
    function.prepend(|builder| {
        for (&every, counter) in &counters {
            emit!(builder, "mov.u32 {counter}, {every};");
        }
    });
    findings
}

/// Sets `result` to 1 if the thread must leave, and otherwise to 0.
fn poll(
    builder: &mut Builder,
    result: Reg,
    allowed: u32,
    every: u32,
    counters: &mut BTreeMap<u32, Reg>,
) {
    emit!(builder, "mov.u32 {result}, 0;");
    if builder.function[builder.block].depth.least > allowed {
        return;
    }
    let ask = |builder: &mut Builder| {
        builder.unless_no_poll(allowed, |builder| builder.poll_now(result));
    };
    // The counter is signed.
    match every.min(i32::MAX as u32) {
        0 if builder.function.circumstances.is_for_sweep => ask(builder),
        0 => builder.when_due(None, allowed, |builder, is_due| {
            builder.ask(Routine::Poll, is_due, result)
        }),
        1 => ask(builder),
        every => {
            let counter = *counters
                .entry(every)
                .or_insert_with(|| builder.fresh([32])[0]);
            builder.count_down(counter, 1, |builder| {
                ask(builder);
                emit!(builder, "mov.u32 {counter}, {every};");
            });
        }
    }
}

/// The blocks that can follow this one, on paths that end at a block which is `last`.
fn after(function: &Function, block: BlockId, last: impl Fn(BlockId) -> bool) -> Vec<BlockId> {
    reachable(function[block].end.successors(), |at| {
        let goes_on = !last(at);
        function[at].end.successors().filter(move |_| goes_on)
    })
}

/// Whether the whole block is cut at once at the `#[on_cut]` mark in `head`. `None` if the user did
/// not say, and threads meet in the loop other than at a barrier in every iteration.
fn is_cut_by_block(
    function: &Function,
    head: BlockId,
    meets: &impl Fn(BlockId) -> bool,
) -> Option<bool> {
    let constants = |block: BlockId| {
        let first = function[block]
            .code
            .first()
            .filter(|it| it.as_mark() == Some(Mark::OnCut));
        first.map(|mark| mark.mark_operands().1[0])
    };
    match CutBy::from_low_bits(constants(head)?) {
        CutBy::Barriers => {}
        said => return Some(said == CutBy::Block),
    }
    // The optimiser may have copied the loop's body, and the mark with it.
    let is_head = |block| constants(block) == constants(head);
    let is_outside = |block: BlockId| function[block].depth.least < function[head].depth.least;
    let is_barrier = |block| {
        function
            .meeting(block)
            .is_some_and(|(_, unit)| unit == Unit::Block)
    };
    let iteration = after(function, head, |block| is_head(block) || is_outside(block));
    let mut iteration = iteration.into_iter().filter(|&block| !is_outside(block));
    if !iteration.clone().any(meets) {
        return Some(false);
    }
    let before_barrier = after(function, head, |block| {
        is_head(block) || is_outside(block) || is_barrier(block)
    });
    (iteration.any(is_barrier) && !before_barrier.into_iter().any(is_head)).then_some(true)
}
