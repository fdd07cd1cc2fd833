//! What no repair can make safe.

use cancel_device::options::KernelOptions;

use crate::Cause;
use crate::analyse::calls::Calls;
use crate::analyse::cuts::Summaries;
use crate::analyse::flow::Flow;
use crate::analyse::ranges::{Range, Ranges};
use crate::analyse::values::{Point, Values};
use crate::ir::{Effect, Function, Unit};
use crate::location::Finding;
use crate::program::Program;

/// The places in a program with its polls at which a cut would do harm.
pub fn beyond_repair(program: &Program, calls: &Calls, options: KernelOptions) -> Vec<Finding> {
    let has_cuts = Summaries::new(program, calls).has_cuts;
    if !has_cuts && options.contains(KernelOptions::BETWEEN_LAUNCHES) {
        return Vec::new();
    }
    let (mut findings, mut counted, mut whole) = (Vec::new(), Vec::new(), Vec::new());
    for function in calls.reached().map(|at| &program.functions[at]) {
        for block in function.ids() {
            for instruction in &function[block].code {
                let opcode = || instruction.opcode.to_string();
                let cause = match instruction.effect() {
                    Effect::NeedsWhole(Unit::Launch) => Cause::NeedsWholeLaunch(opcode()),
                    Effect::NeedsWhole(_) if has_cuts => Cause::NeedsWholeBlock(opcode()),
                    Effect::MbarrierWait if has_cuts && !function[block].depth.always_polls() => {
                        Cause::UnpolledWait(opcode())
                    }
                    _ => continue,
                };
                findings.push(Finding::new(cause, function, instruction.source));
            }
        }
        for (ids, has_count, source) in barrier_ids(function) {
            match has_count {
                true => counted.push((ids, Finding::new(Cause::SharedBarrier, function, source))),
                false => whole.push(ids),
            }
        }
    }
    // The stand-in for a counted barrier cannot pair with the hardware's.
    let overlaps = |a: &Range| {
        whole
            .iter()
            .any(|b: &Range| a.least <= b.most && b.least <= a.most)
    };
    findings.extend(
        counted
            .into_iter()
            .filter(|(ids, _)| has_cuts && overlaps(ids))
            .map(|(_, finding)| finding),
    );
    findings
}

/// For each barrier, the numbers that it may have, whether it has a thread count, and its source.
fn barrier_ids(function: &Function) -> Vec<(Range, bool, Option<crate::ir::Source>)> {
    let barriers =
        function
            .ids()
            .filter_map(|block| match function[block].code.first()?.effect() {
                Effect::Barrier(barrier) => Some((block, barrier)),
                _ => None,
            });
    let barriers = Vec::from_iter(barriers);
    if barriers.is_empty() {
        return Vec::new();
    }
    let flow = Flow::new(function);
    let mut values = Values::new(function, &flow);
    let ranges = Ranges::new(&mut values);
    Vec::from_iter(barriers.into_iter().map(|(block, barrier)| {
        let id = values.operand(barrier.id, 32, Point::start(block));
        let ids = id.map_or(Range { least: 0, most: 15 }, |id| {
            ranges.on(&mut values, id, (block, block))
        });
        (ids, barrier.count.is_some(), function[block].code[0].source)
    }))
}
