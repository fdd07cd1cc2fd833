//! Makes each barrier and collective that can follow a cut safe.
//!
//! An exit releases a barrier of the whole block, and a collective, so their threads count heads.
//! It does not release a barrier with a thread count, so the slow path stands in for those.

mod limits;

use std::collections::BTreeSet;

pub use self::limits::beyond_repair;
use crate::Repair;
use crate::analyse::calls::Calls;
use crate::analyse::checks::{is_released, last_of_run};
use crate::analyse::cuts::{Summaries, meetings};
use crate::ir::{
    BarrierAction, BlockId, Builder, Effect, Function, Instruction, Operand, Routine, Unit, emit,
};
use crate::location::RawPlace;
use crate::program::Program;

/// What was repaired, and how.
type Repairs = Vec<(RawPlace, Repair)>;

fn note(repairs: &mut Repairs, function: &Function, block: BlockId, repair: Repair) {
    repairs.push((
        RawPlace::new(function, function[block].code[0].source),
        repair,
    ));
}

pub fn repair(program: &mut Program) -> Repairs {
    let mut repairs = Vec::new();
    check_after_collectives(program, &mut repairs);
    // A warp that leaves at a collective is a cut to its block, so warps come first.
    for unit in [Unit::Warp, Unit::Block] {
        let calls = Calls::new(program);
        let summaries = Summaries::new(program, &calls);
        for at in calls.reached() {
            let function = &mut program.functions[at];
            for meeting in meetings(function, &calls.sites[at], &summaries, unit) {
                if meeting.is_apart && unit == Unit::Block {
                    note(&mut repairs, function, meeting.block, Repair::Unaligned);
                    unalign(&mut function[meeting.block].code[0]);
                }
                if meeting.is_unsafe {
                    note(&mut repairs, function, meeting.block, Repair::HeadCount);
                    count_heads(function, meeting.block);
                }
            }
            if summaries.has_cuts && unit == Unit::Warp {
                replace_counted_barriers(function, &mut repairs);
            }
            function.remove_unreachable();
        }
    }
    repairs
}

/// Where lanes come to collectives from different places, lets them look for a cut afterwards. That
/// must serve for all such places or none, since a head count pairs only with another.
fn check_after_collectives(program: &mut Program, repairs: &mut Repairs) {
    let calls = Calls::new(program);
    let summaries = Summaries::new(program, &calls);
    let mut runs = BTreeSet::new();
    for at in calls.reached() {
        let function = &program.functions[at];
        let all = meetings(function, &calls.sites[at], &summaries, Unit::Warp).into_iter();
        for meeting in
            all.filter(|it| it.is_apart && it.is_unsafe && is_released(function, it.block))
        {
            // In a region that does not poll, a lane may leave only for one that is really missing.
            if !function[meeting.block].depth.always_polls() {
                return;
            }
            runs.insert((at, last_of_run(function, meeting.block)));
        }
    }
    for (at, last) in runs {
        note(repairs, &program.functions[at], last, Repair::LookAfter);
        let mut builder = Builder::at_end(&mut program.functions[at], last);
        builder.split();
        builder.leave_after_cut();
    }
}

/// The backend may copy a barrier into both sides of a branch that differs within a warp. Only the
/// unaligned form then works.
fn unalign(barrier: &mut Instruction) {
    let modifiers = barrier
        .modifiers()
        .filter(|&it| it != "aligned" && it != "cta");
    barrier.opcode = modifiers
        .fold(String::from("barrier"), |opcode, it| opcode + "." + it)
        .into();
}

/// Lets the threads of the meeting in this block all go on, or all leave.
fn count_heads(function: &mut Function, block: BlockId) {
    function.rewrite_block(
        block,
        |_| true,
        |builder, meeting| {
            let [present, is_short] = builder.fresh([32, 1]);
            let is_replaced = match meeting.effect() {
                Effect::Barrier(barrier) => {
                    let (opcode, routine) = match barrier.is_aligned {
                        true => ("bar", Routine::AfterShortBarrier),
                        false => ("barrier", Routine::AfterShortUnalignedBarrier),
                    };
                    emit!(
                        builder,
                        "{opcode}.red.popc.u32 {present}, {}, 1;",
                        barrier.id
                    );
                    builder.split();
                    let all = builder.block_size();
                    emit!(builder, "setp.ne.u32 {is_short}, {present}, {all};");
                    builder.rarely(is_short, |builder| builder.call(routine, &[]));
                    barrier.action == BarrierAction::Wait
                }
                Effect::Collective(mask) => {
                    let mask = mask.cloned().unwrap_or(Operand::Int(-1));
                    emit!(builder, "vote.sync.ballot.b32 {present}, 1, {mask};");
                    builder.split();
                    emit!(builder, "setp.ne.u32 {is_short}, {present}, {mask};");
                    builder.rarely(is_short, |builder| {
                        builder.call(Routine::AfterShortBallot, &[mask])
                    });
                    false
                }
                _ => unreachable!("threads meet only at those"),
            };
            if !is_replaced {
                builder.alone(|builder| builder.push(meeting));
            }
        },
    );
}

fn replace_counted_barriers(function: &mut Function, repairs: &mut Repairs) {
    let is_counted = |it: &Instruction| matches!(it.effect(), Effect::Barrier(barrier) if barrier.count.is_some());
    function.rewrite(is_counted, |builder: &mut Builder, instruction| {
        let Effect::Barrier(barrier) = instruction.effect() else {
            unreachable!("it is a barrier");
        };
        let waits = Operand::Int((barrier.action != BarrierAction::Arrive).into());
        let arguments = [
            barrier.id.clone(),
            barrier.count.expect("it has one").clone(),
            waits,
        ];
        repairs.push((
            RawPlace::new(builder.function, instruction.source),
            Repair::StandIn,
        ));
        builder.call(Routine::CountedBarrier, &arguments);
        // No thread can be cut between the two, so the hardware's is sure to complete as well. It combines
        // any votes, and shows tools such as racecheck that the threads have met.
        builder.alone(|builder| builder.push(instruction));
    });
}
