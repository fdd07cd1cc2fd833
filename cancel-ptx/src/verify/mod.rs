//! Proves of a finished kernel that a cancel ends it, and that no thread passes a barrier that a cut one missed.
//!
//! It reads the finished text afresh, and takes nothing from the passes but their analyses. A gate
//! or a head count is what its instructions do, and a loop is short if its count can be bounded.

pub mod ends;
pub mod polls;

use cancel_device::options::KernelOptions;

use crate::Cause;
use crate::analyse::calls::Calls;
use crate::analyse::cuts::{Summaries, meetings};
use crate::analyse::flow::Flow;
use crate::analyse::no_poll::set_depths;
use crate::ir::{Effect, Instruction, Mark, Routine, Unit};
use crate::location::{Finding, accept};
use crate::program::Program;

pub fn verify(program: &mut Program, options: KernelOptions) -> Result<(), Vec<Finding>> {
    let calls = Calls::new(program);
    set_depths(program, &calls, options);
    let mut findings = ends::check(program, &calls);
    let summaries = Summaries::new(program, &calls);
    for at in calls.reached() {
        let function = &program.functions[at];
        let mut unproved =
            |what, source| findings.push(Finding::new(Cause::Unproved(what), function, source));
        for unit in [Unit::Warp, Unit::Block] {
            for meeting in meetings(function, &calls.sites[at], &summaries, unit) {
                let instruction = &function[meeting.block].code[0];
                if meeting.is_unsafe {
                    unproved(
                        "no thread passes a meeting that a cut thread missed",
                        instruction.source,
                    );
                }
                if meeting.is_apart
                    && matches!(instruction.effect(), Effect::Barrier(it) if it.is_aligned)
                {
                    unproved("whole warps come to an aligned barrier", instruction.source);
                }
            }
        }
        let flow = Flow::new(function);
        for block in function.ids() {
            for instruction in &function[block].code {
                match instruction.effect() {
                    Effect::Barrier(barrier) if barrier.count.is_some() && summaries.has_cuts => {
                        let mut before =
                            std::iter::successors(Some(block), |&at| flow.dominator(at)).take(4);
                        let is_met = |at| function.routines(at).eq([Routine::CountedBarrier]);
                        if !before.any(is_met) {
                            unproved(
                                "no thread waits at a barrier for one that was cut",
                                instruction.source,
                            );
                        }
                    }
                    Effect::Mark(Mark::Launch | Mark::Poll | Mark::OnCut | Mark::Leave) => {
                        unproved("every mark was replaced", instruction.source);
                    }
                    _ => {}
                }
            }
        }
    }
    let is_entry = |it: &Instruction| {
        matches!(
            it.routine(),
            Some(Routine::EnterWarp | Routine::BlockStarts)
        )
    };
    if !program.kernel().instructions().any(is_entry) {
        findings.push(Finding::new(
            Cause::Unproved("it polls at its entry"),
            program.kernel(),
            None,
        ));
    }
    findings.extend(crate::repair::beyond_repair(program, &calls, options));
    accept(findings)
}
