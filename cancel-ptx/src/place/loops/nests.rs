//! One test before a nest that shows its inner loops to be short.

use rustc_hash::FxHashMap;

use super::{LARGEST_COPIED, Placer, Version, short_run};
use crate::analyse::loops::LoopId;
use crate::analyse::values::{Point, Relation, mask};
use crate::ir::{BlockId, Instruction, Reg};
use crate::place::expression::Expression;

pub struct NestTest {
    /// For the preheader. It sets `holds`.
    pub code: Vec<Instruction>,
    pub holds: Reg,
    /// What is then known of each loop's trips.
    pub bounds: FxHashMap<LoopId, u64>,
}

impl Placer<'_, '_> {
    pub(super) fn test_before_nest(
        &mut self,
        id: LoopId,
        version: &Version,
        blocks: &[BlockId],
    ) -> Option<NestTest> {
        let never_polls = self.values.function[self.loops[id].header]
            .depth
            .never_polls();
        let is_apart = self.meetings(id).is_some_and(|(_, together)| !together);
        if self.size(blocks) > LARGEST_COPIED || never_polls || is_apart {
            return None;
        }
        let (mut bounds, mut tests) = (version.bounds.clone(), Vec::new());
        for &child in &self.loops[id].children {
            if let Some(limits) = self.limits_that_make_short(id, child, &bounds) {
                tests.extend(
                    limits
                        .iter()
                        .map(|(inner, limit)| (self.counts[inner].trips.most, *limit)),
                );
                bounds.extend(limits);
            }
        }
        let values = &mut self.values;
        let tests = tests.into_iter().map(|(trips, limit)| {
            let limit = values.constant(limit.min(mask(values.bits(trips))), values.bits(trips));
            values.compare(trips, Relation::Le, limit)
        });
        let all = tests
            .collect::<Vec<_>>()
            .into_iter()
            .reduce(|a, b| values.apply("and.pred", &[a, b], 1))?;
        let mut expression = Expression::at(Point::start(self.preheader(id)));
        let holds = expression
            .compute(&mut self.values, &mut self.function.registers, all)?
            .as_reg()?;
        self.is_uniform(id, &expression.code).then_some(NestTest {
            code: expression.code,
            holds,
            bounds,
        })
    }

    /// Limits on the trips of `child` and the loops in it, all known before `outer`, under which
    /// `child` is short. There are none if it is short anyway.
    fn limits_that_make_short(
        &self,
        outer: LoopId,
        child: LoopId,
        bounds: &FxHashMap<LoopId, u64>,
    ) -> Option<Vec<(LoopId, u64)>> {
        if self.is_short(child, bounds) {
            return None;
        }
        let (mut nest, mut pending) = (Vec::new(), vec![child]);
        while let Some(id) = pending.pop() {
            let count = self.counts.get(&id)?;
            let is_known_before = !self
                .loops
                .contains(outer, self.values.block(count.trips.most));
            if is_known_before && !self.is_constant(count.trips.most) {
                nest.push(id);
            }
            pending.extend(&self.loops[id].children);
        }
        let mut limits = std::iter::successors(Some(short_run()), |&limit| {
            (limit > 1).then_some(limit * 3 / 4)
        });
        limits.find_map(|limit| {
            let tighter = nest
                .iter()
                .filter(|&id| self.counts[id].most > limit)
                .map(|&id| (id, limit));
            let mut trial = bounds.clone();
            trial.extend(tighter.clone());
            self.run_weight(child, &trial)
                .is_some_and(|weight| weight <= super::knob("K_TIGHT", 256))
                .then(|| tighter.collect())
        })
    }
}
