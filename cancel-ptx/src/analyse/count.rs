//! Counted loops: those with an exit test that tells beforehand how often they can go round.

use super::loops::{LoopId, Loops};
use super::multiples::is_multiple;
use super::ranges::{Edge, Ranges};
use super::values::{Comparison, Node, Relation, Value, Values, mask, signed};
use crate::ir::{BlockId, End, Reg};

/// An exit test that every iteration makes, on a register that changes in the same way each time.
#[derive(Clone)]
pub struct Counter {
    /// The block that ends in the test, and its successor within the loop.
    pub test: Edge,
    /// The branch depends on nothing else, so it can be dropped where the count is known.
    pub is_whole_test: bool,
    pub reg: Reg,
    /// Its value at the loop's header.
    pub value: Value,
    /// The loop goes on only if this holds. The left side is the one that changes.
    stays: Comparison,
    change: Change,
}

#[derive(Clone, Copy)]
enum Change {
    /// The register gains this much, and the left side is the register plus something invariant.
    Step(i64),
    /// It loses at least one bit, and the test fails once none is left.
    Halves,
    /// It is multiplied by two to this power.
    Doubles(u32),
}

/// How often the test will let the loop go on.
#[derive(Clone, Copy)]
pub struct Trips {
    /// It will not do so more than `most + 1` times.
    pub most: Value,
    /// It will do so at least this often, which is at least half of `most`.
    pub least: Option<Value>,
}

/// The tests of the loop that come before each of `latches`.
pub fn counters(
    values: &mut Values,
    ranges: &Ranges,
    (loops, id): (&Loops, LoopId),
    latches: &[BlockId],
) -> Vec<Counter> {
    let (function, flow) = (values.function, values.flow);
    let mut found = Vec::new();
    let mut next = latches.first().copied();
    while let Some(block) = next.filter(|&block| loops.contains(id, block)) {
        next = flow.dominator(block);
        let End::Branch {
            predicate,
            if_true,
            if_false,
        } = function[block].end
        else {
            continue;
        };
        // An edge is a way on if it can lead to one of the latches without passing the header.
        let goes_on = |to: BlockId| match to == loops[id].header {
            true => latches.contains(&block),
            false => {
                loops.contains(id, to)
                    && latches
                        .iter()
                        .any(|&latch| flow.rank(to) <= flow.rank(latch) && latch != block)
            }
        };
        let is_before_all = latches.iter().all(|&latch| flow.dominates(block, latch));
        if goes_on(if_true) == goes_on(if_false)
            || !is_before_all
            || loops.innermost(block) != Some(id)
        {
            continue;
        }
        let holds = goes_on(if_true);
        let test = (block, if holds { if_true } else { if_false });
        let predicate = values.read_at_end(predicate, block);
        let (comparisons, is_complete) = values.implied(predicate, holds);
        for stays in comparisons.into_iter().flat_map(|it| [it, it.swapped()]) {
            let mut search = Search {
                values,
                ranges,
                loops,
                id,
                latches,
            };
            found.extend(search.counter(stays, test, is_complete));
        }
    }
    found
}

struct Search<'a, 'f> {
    values: &'a mut Values<'f>,
    ranges: &'a Ranges,
    loops: &'a Loops,
    id: LoopId,
    latches: &'a [BlockId],
}

impl Search<'_, '_> {
    fn is_invariant(&self, value: Value) -> bool {
        !self.loops.contains(self.id, self.values.block(value))
    }

    fn counter(
        &mut self,
        mut stays: Comparison,
        test: Edge,
        mut is_whole_test: bool,
    ) -> Option<Counter> {
        let (value, reg) = self.counted_in(stays.left)?;
        let mut nexts = self
            .latches
            .iter()
            .map(|&latch| self.values.read_at_end(reg, latch));
        let next = nexts
            .next()
            .filter(|&first| nexts.all(|other| other == first))?;
        if !self.is_invariant(stays.right) {
            // The loop then ends no later than with the bound that is furthest away.
            let range = self.ranges.on(self.values, stays.right, test);
            let bits = self.values.bits(value);
            let furthest = match stays.relation {
                Relation::Lt | Relation::Le => range.most,
                Relation::Gt | Relation::Ge => range.least,
                Relation::Eq | Relation::Ne => return None,
            };
            if stays.is_signed && range.most > mask(bits) / 2 {
                return None;
            }
            (stays.right, is_whole_test) = (self.values.constant(furthest, bits), false);
        }
        let change = self.change(value, next, stays)?;
        Some(Counter {
            test,
            is_whole_test,
            reg,
            value,
            stays,
            change,
        })
    }

    /// The merge at the header from which the tested value is computed.
    fn counted_in(&self, tested: Value) -> Option<(Value, Reg)> {
        let source = self
            .values
            .operation(tested)
            .map_or(tested, |(_, operands)| operands[0]);
        let header = self.loops[self.id].header;
        self.values
            .as_sum(source)
            .terms
            .into_iter()
            .find_map(|(term, _)| match *self.values.node(term) {
                Node::Merge(block, reg) if block == header => Some((term, reg)),
                _ => None,
            })
    }

    fn change(&mut self, value: Value, next: Value, stays: Comparison) -> Option<Change> {
        let bits = self.values.bits(value);
        let (step, offset) = (
            self.values.difference(next, value),
            self.values.difference(stays.left, value),
        );
        if let Some(step) = self.values.as_constant(step).map(|step| signed(step, bits)) {
            let approaches = match stays.relation {
                Relation::Ne => step != 0,
                Relation::Lt | Relation::Le => step > 0,
                Relation::Gt | Relation::Ge => step < 0,
                Relation::Eq => false,
            };
            return (approaches && self.is_invariant(offset)).then_some(Change::Step(step));
        }
        if stays.left != value && stays.left != next {
            return None;
        }
        if let [(term, factor)] = self.values.as_sum(next).terms[..]
            && (term, self.values.as_sum(next).constant) == (value, 0)
        {
            let rises = matches!(stays.relation, Relation::Lt | Relation::Le);
            return (rises && factor.is_power_of_two()).then_some(Change::Doubles(factor.ilog2()));
        }
        let (opcode, &[shifted, by]) = self.values.operation(next)? else {
            return None;
        };
        let by = signed(self.values.as_constant(by)?, self.values.bits(by));
        // It ends up at zero. An arithmetic shift of a negative number ends up at -1.
        let ends: &[i64] = match opcode.split_once('.')? {
            ("shr", ty) if by >= 1 && ty.starts_with('s') => &[0, -1],
            ("shr", _) if by >= 1 => &[0],
            ("div", _) if by >= 2 => &[0],
            _ => return None,
        };
        let bound = self.values.as_constant(stays.right)?;
        let goes_on = |&end: &i64| holds(stays, end as u64 & mask(bits), bound, bits);
        (shifted == value && !ends.iter().any(goes_on)).then_some(Change::Halves)
    }
}

fn holds(comparison: Comparison, left: u64, right: u64, bits: u32) -> bool {
    let order = match comparison.is_signed {
        true => signed(left, bits).cmp(&signed(right, bits)),
        false => left.cmp(&right),
    };
    match comparison.relation {
        Relation::Eq => order.is_eq(),
        Relation::Ne => order.is_ne(),
        Relation::Lt => order.is_lt(),
        Relation::Le => order.is_le(),
        Relation::Gt => order.is_gt(),
        Relation::Ge => order.is_ge(),
    }
}

impl Counter {
    /// The trips that are left when the register holds `start` at the header. What is known on
    /// `entry`, an edge into the loop, makes the result simpler.
    pub fn trips(&self, values: &mut Values, ranges: &Ranges, start: Value, entry: Edge) -> Trips {
        let bits = values.bits(start);
        let mut range = |value| ranges.on(values, value, entry);
        let most = match self.change {
            Change::Step(step) => return self.stepped_trips(values, ranges, start, step, entry),
            Change::Halves => u64::from(64 - range(start).most.leading_zeros()),
            Change::Doubles(power) => {
                let (start, bound) = (range(start), range(self.stays.right));
                // Past this a product could wrap, or turn negative.
                let highest = start.most.max(bound.most);
                let is_safe = start.least > 0 && highest <= (mask(bits) / 2) >> power >> power;
                if is_safe {
                    u64::from(64 - highest.leading_zeros())
                } else {
                    mask(bits)
                }
            }
        };
        Trips {
            most: values.constant(most, bits),
            least: None,
        }
    }

    /// Whether it halves or doubles. Such a loop mostly ends long before its counter's bits are used up.
    pub fn is_geometric(&self) -> bool {
        !matches!(self.change, Change::Step(_))
    }

    /// Whether [`Trips::most`] is the exact number.
    pub fn is_exact(&self) -> bool {
        match (self.change, self.stays.relation) {
            (Change::Step(_), Relation::Ne) => true,
            (Change::Step(step), Relation::Lt | Relation::Gt) => step.unsigned_abs() == 1,
            _ => false,
        }
    }

    fn stepped_trips(
        &self,
        values: &mut Values,
        ranges: &Ranges,
        start: Value,
        step: i64,
        entry: Edge,
    ) -> Trips {
        let (bits, bound) = (values.bits(start), self.stays.right);
        let first = values.sum(
            0,
            &[(self.stays.left, 1), (self.value, u64::MAX), (start, 1)],
            bits,
        );
        let distance = match step > 0 {
            true => values.difference(bound, first),
            false => values.difference(first, bound),
        };
        let stride = step.unsigned_abs();
        let (zero, unbounded) = (values.constant(0, bits), values.constant(u64::MAX, bits));
        if self.stays.relation == Relation::Ne {
            // Unless the stride divides the distance, the counter misses its bound and wraps.
            let stride_value = values.constant(stride, bits);
            if !stride.is_power_of_two() {
                let rest = values.apply(&format!("rem.u{bits}"), &[distance, stride_value], bits);
                let trips = values.apply(&format!("div.u{bits}"), &[distance, stride_value], bits);
                let divides = values.compare(rest, Relation::Eq, zero);
                let most = values.select(divides, trips, unbounded);
                return Trips { most, least: None };
            }
            let mut most = values.shift_right(distance, stride.ilog2());
            if !is_multiple(values, distance, stride) {
                let low_bits = values.constant(stride - 1, bits);
                let rest = values.apply(&format!("and.b{bits}"), &[distance, low_bits], bits);
                let divides = values.compare(rest, Relation::Eq, zero);
                most = values.select(divides, most, unbounded);
            }
            return Trips {
                most,
                least: Some(most),
            };
        }

        let goes_on = values.predicate(Comparison {
            left: first,
            ..self.stays
        });
        let distance = values.select(goes_on, distance, zero);
        let most = values.shift_right(distance, stride.ilog2());
        // A step from just before the bound must not pass the end of the type.
        let lowest = if self.stays.is_signed {
            1u64 << (bits - 1)
        } else {
            0
        };
        let room = match step > 0 {
            true => values.sum(lowest.wrapping_sub(1), &[(bound, u64::MAX)], bits),
            false => values.sum(lowest, &[(bound, 1)], bits),
        };
        let needed = stride - u64::from(matches!(self.stays.relation, Relation::Lt | Relation::Gt));
        if ranges.on(values, room, entry).least >= needed {
            let least = values.shift_right(distance, stride.next_power_of_two().ilog2());
            return Trips {
                most,
                least: Some(least),
            };
        }
        let needed = values.constant(needed, bits);
        let has_room = values.compare(room, Relation::Ge, needed);
        Trips {
            most: values.select(has_room, most, unbounded),
            least: None,
        }
    }
}
