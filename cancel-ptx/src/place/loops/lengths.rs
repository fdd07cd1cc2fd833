//! How often a loop goes round, and how long that takes.

use rustc_hash::FxHashMap;

use super::placer::{Count, LONGEST_MEASURED_RUN, Placer, SHORT_RUN, Version, Weight};
use crate::analyse::count::counters;
use crate::analyse::loops::LoopId;
use crate::analyse::values::{Node, Value};
use crate::ir::{BlockId, Instruction, Operand};
use crate::verify::ends::MOST_TRIPS;

/// A loop of so few trips gains little from a gate of its own, so it may weigh this many short runs.
const FEW_TRIPS: (u64, u64) = (8, 6);

/// A loop that halves or doubles, and may go round this often, is bounded by little but its counter's type.
/// It counts as one of few trips that ends early.
const LOOSE_BOUND: u64 = 30;

/// A short loop that has another way out, as a search has, is taken to run this many times less long
/// than it could.
const EARLY_EXIT: u64 = 6;

impl Placer<'_, '_> {
    /// Of the loop's counters, the one that bounds it most tightly, and among equals one whose test
    /// can be dropped.
    pub(super) fn count(&mut self, id: LoopId) -> Option<Count> {
        let (looped, values) = (&self.loops[id], &mut self.values);
        let entry = (values.flow.dominator(looped.header)?, looped.header);
        let found = counters(values, &self.ranges, (self.loops, id), &looped.latches);
        let counts = found.into_iter().map(|counter| {
            let start = values.read_at_end(counter.reg, entry.0);
            let trips = counter.trips(values, &self.ranges, start, entry);
            let most = self.ranges.on(values, trips.most, entry).most;
            Count {
                counter,
                trips,
                most,
            }
        });
        counts.min_by_key(|it| {
            (
                it.most.min(MOST_TRIPS),
                !it.counter.is_whole_test || it.trips.least.is_none(),
            )
        })
    }

    /// The weight of the heaviest way through these blocks of a loop, or of the function. `runs` has
    /// the weights of the loops directly within.
    pub(super) fn longest_path(
        &self,
        within: Option<LoopId>,
        blocks: &[BlockId],
        runs: &FxHashMap<LoopId, u64>,
    ) -> u64 {
        let (flow, loops) = (self.values.flow, self.loops);
        let mut up_to = FxHashMap::<BlockId, u64>::default();
        for &block in blocks {
            // An inner loop counts as its header.
            let inner = |block| {
                loops
                    .around(block)
                    .take_while(|&id| Some(id) != within)
                    .last()
            };
            let before = flow.predecessors(block).iter().filter_map(|&from| {
                up_to
                    .get(&inner(from).map_or(from, |id| loops[id].header))
                    .copied()
            });
            let own = inner(block).map_or(self.weights[block.index()], |id| runs[&id]);
            up_to.insert(block, before.max().unwrap_or(0).saturating_add(own));
        }
        up_to.into_values().max().unwrap_or(0).max(1)
    }

    /// The weight of the loop's whole run, if that has a known bound.
    pub(super) fn run_weight(&self, id: LoopId) -> Option<u64> {
        let count = self.counts.get(&id).filter(|it| it.most < MOST_TRIPS - 1)?;
        let children = self.loops[id].children.iter();
        let runs = children.map(|&child| Some((child, self.run_weight(child)?)));
        let iteration = self.longest_path(
            Some(id),
            &self.loops[id].blocks,
            &runs.collect::<Option<_>>()?,
        );
        Some((count.most + count.extra_iterations()).saturating_mul(iteration))
    }

    /// The weight of the loop's run, if it needs no gate in this version of its nest.
    pub(super) fn weight_if_untouched(&self, id: LoopId, version: &Version) -> Option<Weight> {
        if version.measured.contains_key(&id) {
            return Some(Weight {
                most: LONGEST_MEASURED_RUN,
                likely: SHORT_RUN / 2,
            });
        }
        let most = self.run_weight(id)?;
        let count = &self.counts[&id];
        let is_overestimated = count.counter.is_geometric() && count.most >= LOOSE_BOUND;
        let runs = if count.most < FEW_TRIPS.0 || is_overestimated {
            FEW_TRIPS.1
        } else {
            1
        };
        let likely = if is_overestimated || self.exits(id).len() > 1 {
            most.div_ceil(EARLY_EXIT)
        } else {
            most
        };
        (most <= runs * SHORT_RUN || self.is_fixed_copy(id)).then_some(Weight { most, likely })
    }

    /// Whether the loop may be what the backend made of a copy or fill of fixed size. A cut within
    /// it would leave a value torn.
    pub(super) fn is_fixed_copy(&self, id: LoopId) -> bool {
        let (function, looped) = (self.values.function, &self.loops[id]);
        let code = || {
            looped
                .blocks
                .iter()
                .flat_map(|&block| &function[block].code)
        };
        let only_moves = code().all(|it| {
            let is_plain = matches!(
                it.name(),
                "ld" | "st" | "add" | "mov" | "setp" | "cvt" | "cvta" | "shl" | "mul" | "mad"
            );
            it.is_pragma() || is_plain && !it.has("volatile") && !it.has("relaxed")
        });
        let computed = || {
            code()
                .filter(|it| !matches!(it.name(), "ld" | "mov"))
                .flat_map(Instruction::writes)
        };
        let stores = || code().filter(|it| it.name() == "st");
        let mut stored = stores()
            .flat_map(|it| it.operands.iter().skip(1))
            .flat_map(Operand::registers);
        self.counts.get(&id).is_some_and(|count| {
            count.most < MOST_TRIPS / 2 && self.is_constant(count.trips.most, 8)
        }) && looped.children.is_empty()
            && code().count() <= 64
            && only_moves
            && stores().next().is_some()
            && stored.all(|reg| computed().all(|other| other != reg))
    }

    /// Whether it is computed from constants alone, in a few steps.
    fn is_constant(&self, value: Value, steps: u32) -> bool {
        let is_constant = |part| steps > 0 && self.is_constant(part, steps - 1);
        match self.values.node(value) {
            Node::Sum(sum) => sum.terms.iter().all(|&(term, _)| is_constant(term)),
            Node::Operation(_, operands) => operands.iter().copied().all(is_constant),
            _ => false,
        }
    }
}
