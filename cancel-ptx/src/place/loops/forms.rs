//! Chooses how a loop that needs a gate is to come to it. `strips.rs` draws the forms.

use super::placer::{Placer, SHORT_RUN, Version};
use crate::analyse::count::{Counter, Trips};
use crate::analyse::flow::reachable;
use crate::analyse::loops::LoopId;
use crate::analyse::values::{Point, Relation};
use crate::ir::{BlockId, Instruction, Reg};
use crate::place::expression::Expression;
use crate::place::strips::{Guard, InPlace, Turn};

/// A turn holds as many copies of a body as fit in this weight, which is how late it may hear a ring.
const TURN_WEIGHT: u64 = 384;
const MOST_COPIES: u64 = 64;
/// A loop with branches is unrolled only if so many copies fit.
const FEWEST_COPIES: u64 = 4;
/// The comparison and the branch, which the copies of a counted loop do without.
const EXIT_TEST: u64 = 2;
/// An inner loop that is not counted starts with copies of up to this size, and no more than so many.
const PEELED: (u64, u64) = (256, 8);
/// An iteration of this weight hardly notices the fuel being counted.
const HEAVY: u64 = 256;
/// A loop runs in place only if no more than this follows its exit test, since that is copied.
const LARGEST_TAIL: u64 = 32;

pub enum Form {
    /// Each iteration burns some of the thread's fuel.
    Fuel,
    InPlace(InPlace),
    Unrolled(Turn, Guard),
    Copied(Turn),
}

/// The weight of one iteration of a loop whose inner loops have their gates.
pub struct Iteration {
    pub most: u64,
    pub likely: u64,
    /// The likely weight again, as a constant and the registers that a test before the nest has set.
    pub unmeasured: u64,
    pub measured: Vec<Reg>,
}

impl Placer<'_, '_> {
    /// `size` is that of the loop's body as it is now.
    pub(super) fn form(
        &mut self,
        id: LoopId,
        version: &Version,
        iteration: &Iteration,
        size: u64,
        may_copy: bool,
    ) -> Form {
        if self.function.circumstances.is_for_sweep {
            return Form::Fuel;
        }
        let (looped, meetings) = (&self.loops[id], self.meetings(id));
        let (is_innermost, is_inner) = (looped.children.is_empty(), looped.parent.is_some());
        let together = meetings
            .filter(|&(_, together)| together)
            .map(|(unit, _)| unit);
        let meeting = together.and_then(|unit| self.regular_meeting(id, unit));
        let header = &self.values.function[looped.header];
        let may_copy = may_copy
            && size <= self.room
            && meetings.is_none() == together.is_none()
            && !header.code.iter().any(Instruction::is_no_unroll);
        let (weight, room) = (iteration.likely, self.room);
        let turn = |most_weight: u64, dropped: u64| {
            let fitting = (TURN_WEIGHT.min(room) / size.saturating_sub(dropped).max(1))
                .min(most_weight / weight.saturating_sub(dropped).max(1))
                .clamp(1, MOST_COPIES);
            let copies = if may_copy { 1 << fitting.ilog2() } else { 1 };
            let may_peel = may_copy && is_inner && meetings.is_none();
            Turn {
                copies,
                weight: weight.saturating_mul(copies).min(1 << 24),
                peeled: if may_peel {
                    (PEELED.0.min(room) / size)
                        .min(SHORT_RUN / weight)
                        .min(PEELED.1)
                } else {
                    0
                },
                first_turns: (SHORT_RUN / copies / weight).max(1),
                stays_together: together.is_some(),
                meeting: meeting.clone(),
            }
        };

        // Between branches and stores, copies could not overlap. And a turn with few of them and many
        // branches mostly runs far less than its weight.
        let has_store = |&block: &BlockId| {
            self.values.function[block]
                .code
                .iter()
                .any(|it| it.name() == "st")
        };
        let gains_from_copies = looped.blocks.len() <= 3
            || !looped.blocks.iter().any(has_store) && turn(TURN_WEIGHT, 0).copies >= FEWEST_COPIES;
        if is_innermost && meetings.is_none() && may_copy && (is_inner || gains_from_copies) {
            let turn = turn(TURN_WEIGHT, EXIT_TEST);
            if let Some(guard) = self.guard(id, version, turn.copies, weight) {
                return Form::Unrolled(turn, guard);
            }
        }
        // Setting a strip up would cost an inner loop too much in each of its runs.
        let may_burn_fuel = meetings.is_none() && weight >= HEAVY;
        let prefers_fuel = may_burn_fuel && (is_inner || weight >= SHORT_RUN);
        let prefers_copies = is_inner && is_innermost && meetings.is_none();
        if !prefers_fuel
            && !prefers_copies
            && let Some(form) = self.in_place(id, version, iteration, meeting.clone())
        {
            return Form::InPlace(form);
        }
        match may_burn_fuel {
            true => Form::Fuel,
            // Its turns end in more instructions than those of a counted loop.
            false => Form::Copied(turn(2 * TURN_WEIGHT, 0)),
        }
    }

    /// The loop's counter, if its test can be dropped, and the trips that remain at the header.
    fn remaining_trips(&mut self, id: LoopId) -> Option<(Counter, Trips)> {
        let counter = self
            .counts
            .get(&id)
            .filter(|it| it.counter.is_whole_test)?
            .counter
            .clone();
        let entry = (self.preheader(id), self.loops[id].header);
        let trips = counter.trips(&mut self.values, &self.ranges, counter.value, entry);
        Some((counter, trips))
    }

    fn in_place(
        &mut self,
        id: LoopId,
        version: &Version,
        iteration: &Iteration,
        meeting: Option<Instruction>,
    ) -> Option<InPlace> {
        let (counter, trips) = self.remaining_trips(id)?;
        let (least, (test, way_on)) = (trips.least?, counter.test);
        let tail = self.tail(id, way_on)?;
        let mut expression = Expression::at(Point::start(self.loops[id].header));
        let trips = expression.compute(&mut self.values, &mut self.function.registers, least)?;
        let must_be_uniform = self.meetings(id).is_some_and(|(_, together)| together);
        let is_uniform = self.is_uniform(id, &expression.code, &trips);
        (is_uniform || !must_be_uniform).then(|| InPlace {
            code: expression.code,
            trips,
            trips_bits: self.values.bits(least),
            test: (version.of(test), version.of(way_on)),
            tail: tail.into_iter().map(|block| version.of(block)).collect(),
            weight: (
                iteration.unmeasured.min(1 << 24),
                iteration.measured.clone(),
            ),
            meeting,
        })
    }

    /// The loop's blocks from `first` up to its latch, if they are few and simple.
    fn tail(&self, id: LoopId, first: BlockId) -> Option<Vec<BlockId>> {
        let (original, looped) = (self.values.function, &self.loops[id]);
        let is_within = |&block: &BlockId| block != looped.header && self.loops.contains(id, block);
        let tail = reachable([first], |block| {
            original[block].end.successors().filter(is_within)
        });
        let is_simple = |&block: &BlockId| {
            self.loops.innermost(block) == Some(id) && self.meetings_in(block).next().is_none()
        };
        (tail.iter().all(is_simple) && self.size(&tail) <= LARGEST_TAIL).then_some(tail)
    }

    /// What a counted loop needs to run strips without its exit test, in turns of so many iterations.
    fn guard(&mut self, id: LoopId, version: &Version, turn: u64, iteration: u64) -> Option<Guard> {
        let (counter, trips) = self.remaining_trips(id)?;
        let (values, registers) = (&mut self.values, &mut self.function.registers);
        let least = trips.least?;
        // A loop that is not short then has trips for a whole turn.
        let for_a_turn = if least == trips.most {
            turn - 1
        } else {
            2 * turn
        };
        let limit = values.constant((SHORT_RUN / iteration).max(for_a_turn), values.bits(least));
        let is_short = values.compare(trips.most, Relation::Le, limit);
        let mut expression = Expression::at(Point::start(self.loops[id].header));
        let is_short = expression.compute(values, registers, is_short)?.as_reg()?;
        let code = std::mem::take(&mut expression.code);
        let trips = expression.compute(values, registers, least)?.as_reg()?;
        // Lanes with many trips and lanes with few would take turns, in every run of an inner loop.
        let differs = (code.iter().flat_map(Instruction::registers))
            .any(|reg| self.sources.differs_by_lane(reg));
        (self.loops[id].parent.is_none() || !differs).then_some(Guard {
            code,
            is_short,
            long_code: expression.code,
            trips,
            test: (version.of(counter.test.0), version.of(counter.test.1)),
        })
    }
}
