//! One test before a nest that weighs its inner loops, and shows them to be short.

use rustc_hash::FxHashMap;

use super::placer::{LONGEST_MEASURED_RUN, Placer, Version};
use crate::analyse::loops::LoopId;
use crate::analyse::values::{Point, Relation, Value, Values};
use crate::ir::{BlockId, Instruction, Reg};
use crate::place::expression::Expression;

pub struct NestTest {
    /// For the preheader. It sets `holds`.
    pub code: Vec<Instruction>,
    pub holds: Reg,
    /// The inner loops that are then short, and the weight of a run of each.
    pub weights: FxHashMap<LoopId, Reg>,
}

impl Placer<'_, '_> {
    pub(super) fn test_before_nest(&mut self, id: LoopId, blocks: &[BlockId]) -> Option<NestTest> {
        let never_polls = self.values.function[self.loops[id].header]
            .depth
            .never_polls();
        let is_apart = self.meetings(id).is_some_and(|(_, together)| !together);
        if self.size(blocks) > self.room
            || never_polls
            || is_apart
            || self.function.circumstances.is_for_sweep
        {
            return None;
        }
        let (mut weights, mut conditions) = (Vec::new(), Vec::new());
        for &child in &self.loops[id].children {
            let mut own = Vec::new();
            if self
                .weight_if_untouched(child, &Version::default())
                .is_none()
                && let Some(weight) = self.weigh(child, id, &mut own)
                && self.values.as_constant(weight).is_none()
            {
                weights.push((child, weight));
                conditions.append(&mut own);
            }
        }
        let (mut expression, values) = (
            Expression::at(Point::start(self.preheader(id))),
            &mut self.values,
        );
        let all = (conditions.into_iter()).reduce(|a, b| values.apply("and.pred", &[a, b], 1))?;
        let mut compute = |value| {
            expression
                .compute(values, &mut self.function.registers, value)?
                .as_reg()
        };
        let holds = compute(all)?;
        let weights = weights
            .into_iter()
            .map(|(child, weight)| Some((child, compute(weight)?)));
        let weights = weights.collect::<Option<_>>()?;
        self.is_uniform(id, &expression.code, &holds.into())
            .then_some(NestTest {
                code: expression.code,
                holds,
                weights,
            })
    }

    /// The weight of a run of the loop, from what is known before `outer`. It is right, and small, if
    /// all that it adds to `conditions` hold.
    fn weigh(&mut self, id: LoopId, outer: LoopId, conditions: &mut Vec<Value>) -> Option<Value> {
        let looped = &self.loops[id];
        let without_children = looped.children.iter().map(|&child| (child, 0)).collect();
        let own = self.longest_path(Some(id), &looped.blocks, &without_children);
        let mut parts = Vec::new();
        for &child in &looped.children {
            parts.push((self.weigh(child, outer, conditions)?, 1));
        }
        let (count, values, limit) = (
            self.counts.get(&id)?,
            &mut self.values,
            LONGEST_MEASURED_RUN,
        );
        let iteration = values.sum(own.min(limit + 1), &parts, 32);
        let mut require_at_most = |values: &mut Values, value, limit| {
            let limit = values.constant(limit, values.bits(value));
            conditions.push(values.compare(value, Relation::Le, limit));
        };
        let (trips, bits) = (count.trips.most, values.bits(count.trips.most));
        let is_known_before = !self.loops.contains(outer, values.block(trips));
        let trips = if is_known_before && count.most > 3 && values.as_constant(trips).is_none() {
            require_at_most(values, trips, limit);
            values.apply(&format!("cvt.u32.u{bits}"), &[trips], 32)
        } else {
            values.constant(Some(count.most).filter(|&most| most <= limit)?, 32)
        };
        let iterations = values.sum(count.extra_iterations(), &[(trips, 1)], 32);
        let weight = values.product(iterations, iteration);
        match values.as_constant(weight) {
            Some(weight) if weight > limit => return None,
            Some(_) => {}
            None => require_at_most(values, weight, limit),
        }
        Some(weight)
    }
}
