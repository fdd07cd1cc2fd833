//! The least and the greatest that a value can be, from how it is computed and from the branches
//! that were taken on the way.

use rustc_hash::FxHashMap;

use super::values::{Comparison, Node, Relation, Sum, Value, Values, mask, signed};
use crate::ir::{BlockId, End, Operand, type_bits};

/// A question follows how a value is computed through so many steps.
const DEEPEST: usize = 10;
/// It looks at no more values than this, which only contrived code comes near.
const MOST_VISITS: usize = 4096;

/// As unsigned numbers, with both ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub least: u64,
    pub most: u64,
}

impl Range {
    fn new(least: u64, most: u64) -> Self {
        Self { least, most }
    }

    fn up_to(most: u64) -> Self {
        Self::new(0, most)
    }

    fn hull(self, other: Self) -> Self {
        Self::new(self.least.min(other.least), self.most.max(other.most))
    }

    pub fn exact(self) -> Option<u64> {
        (self.least == self.most).then_some(self.least)
    }

    /// Of a constant plus terms in these ranges times their factors, unless only some such sums wrap.
    fn of_sum(
        constant: u64,
        terms: impl IntoIterator<Item = (Self, i64)>,
        bits: u32,
    ) -> Option<Self> {
        let (mut least, mut most) = (i128::from(constant), i128::from(constant));
        for (range, factor) in terms {
            let ends = [range.least, range.most].map(|end| i128::from(end) * i128::from(factor));
            least = least.checked_add(ends[0].min(ends[1]))?;
            most = most.checked_add(ends[0].max(ends[1]))?;
        }
        (least >> bits == most >> bits)
            .then(|| Self::new(least as u64 & mask(bits), most as u64 & mask(bits)))
    }

    /// Of its numbers, with only the bits that are `kept`.
    fn masked(self, kept: u64) -> Self {
        let differing = filled(self.least ^ self.most);
        // Of the bits in which its numbers differ, dropping only the lowest keeps their order.
        let dropped = differing & !kept;
        match dropped == filled(dropped) {
            true => Self::new(self.least & kept, self.most & kept),
            false => Self::up_to(self.most.min(kept)),
        }
    }

    /// Narrowed to the numbers from `first` up to `last`, which may wrap.
    fn within(self, (first, last): Arc, bits: u32) -> Self {
        let pieces = match first <= last {
            true => [Some((first, last)), None],
            false => [Some((0, last)), Some((first, mask(bits)))],
        };
        let common = pieces.into_iter().flatten().filter_map(|(first, last)| {
            let common = Self::new(self.least.max(first), self.most.min(last));
            (common.least <= common.most).then_some(common)
        });
        // With nothing in common, the place cannot be reached, and any answer is right.
        common.reduce(Self::hull).unwrap_or(self)
    }
}

/// With every bit set below its highest.
fn filled(number: u64) -> u64 {
    u64::MAX.checked_shr(number.leading_zeros()).unwrap_or(0)
}

/// The numbers from the first up to the second, perhaps through zero.
type Arc = (u64, u64);

/// A jump from the first block to the second.
pub type Edge = (BlockId, BlockId);

pub struct Ranges {
    /// What each branch tells of a value that has no constant term, or of a predicate.
    facts: FxHashMap<Value, Vec<(Edge, Arc)>>,
}

impl Ranges {
    pub fn new(values: &mut Values) -> Self {
        let mut facts = FxHashMap::<_, Vec<_>>::default();
        for &block in &values.flow.order {
            let End::Branch {
                predicate,
                if_true,
                if_false,
            } = values.function[block].end
            else {
                continue;
            };
            let predicate = values.read_at_end(predicate, block);
            for (to, holds) in [(if_true, true), (if_false, false)]
                .into_iter()
                .filter(|_| if_true != if_false)
            {
                for (value, arc) in consequences(values, predicate, holds) {
                    facts.entry(value).or_default().push(((block, to), arc));
                }
            }
        }
        Self { facts }
    }

    /// The value's range while control passes along the edge.
    pub fn on(&self, values: &mut Values, value: Value, edge: Edge) -> Range {
        let mut question = Question {
            ranges: self,
            values,
            edge,
            assumed: Vec::new(),
            depth: 0,
            visits: 0,
            answered: FxHashMap::default(),
        };
        question.range(value)
    }
}

/// What follows if the predicate is as `holds` says.
fn consequences(values: &mut Values, predicate: Value, holds: bool) -> Vec<(Value, Arc)> {
    let mut found = vec![(predicate, (holds.into(), holds.into()))];
    for comparison in values.implied(predicate, holds).0 {
        let Comparison {
            relation,
            is_signed,
            left,
            right,
        } = match values.as_constant(comparison.left) {
            Some(_) => comparison.swapped(),
            None => comparison,
        };
        let Some(bound) = values.as_constant(right) else {
            continue;
        };
        let bits = values.bits(left);
        let lowest = if is_signed { 1 << (bits - 1) } else { 0u64 };
        let (below, above) = (bound.wrapping_sub(1), bound.wrapping_add(1));
        let (first, last) = match relation {
            Relation::Eq => (bound, bound),
            Relation::Ne => (above, below),
            Relation::Lt => (lowest, below),
            Relation::Le => (lowest, bound),
            Relation::Gt => (above, lowest.wrapping_sub(1)),
            Relation::Ge => (bound, lowest.wrapping_sub(1)),
        };
        let (base, offset) = without_constant(values, left);
        found.push((base, shifted((first, last), offset.wrapping_neg(), bits)));
    }
    found
}

fn without_constant(values: &mut Values, value: Value) -> (Value, u64) {
    let Sum { constant, terms } = values.as_sum(value);
    (values.sum(0, &terms, values.bits(value)), constant)
}

fn shifted((first, last): Arc, by: u64, bits: u32) -> Arc {
    (
        first.wrapping_add(by) & mask(bits),
        last.wrapping_add(by) & mask(bits),
    )
}

struct Question<'a, 'f> {
    ranges: &'a Ranges,
    values: &'a mut Values<'f>,
    edge: Edge,
    /// Within one side of a `selp`.
    assumed: Vec<(Value, Arc)>,
    depth: usize,
    visits: usize,
    /// Under those assumptions, by value and depth.
    answered: FxHashMap<(Value, usize), Range>,
}

impl Question<'_, '_> {
    fn range(&mut self, value: Value) -> Range {
        let bits = self.values.bits(value);
        if let Some(constant) = self.values.as_constant(value) {
            return Range::new(constant, constant);
        }
        if let Some(&range) = self.answered.get(&(value, self.depth)) {
            return range;
        }
        (self.visits, self.depth) = (self.visits + 1, self.depth + 1);
        let may_go_on = self.depth <= DEEPEST && self.visits <= MOST_VISITS;
        let computed = may_go_on.then(|| self.computed(value, bits)).flatten();
        self.depth -= 1;
        let (base, offset) = without_constant(self.values, value);
        let facts = self.ranges.facts.get(&base).into_iter().flatten();
        let known = facts
            .filter(|(edge, _)| self.has_passed(*edge))
            .map(|(_, arc)| arc);
        let assumed = self
            .assumed
            .iter()
            .filter(|(of, _)| *of == base)
            .map(|(_, arc)| arc);
        let range = known.chain(assumed).fold(
            computed.unwrap_or(Range::up_to(mask(bits))),
            |range, &arc| range.within(shifted(arc, offset, bits), bits),
        );
        self.answered.insert((value, self.depth), range);
        range
    }

    /// Whether every path to the edge in question takes this one, after its last visit to `from`.
    fn has_passed(&self, (from, to): Edge) -> bool {
        let flow = self.values.flow;
        let is_only_way_in = || {
            let mut others = flow.predecessors(to).iter().filter(|&&other| other != from);
            !flow.dominates(to, from) && others.all(|&other| flow.dominates(to, other))
        };
        (from, to) == self.edge || flow.dominates(to, self.edge.0) && is_only_way_in()
    }

    fn computed(&mut self, value: Value, bits: u32) -> Option<Range> {
        match self.values.node(value).clone() {
            Node::Sum(sum) => {
                (self.sum(&sum, bits)).or_else(|| self.rounded_down(value, &sum, bits))
            }
            Node::Operation(opcode, operands) => self.operation(value, &opcode, &operands, bits),
            Node::Input(_, Operand::Name(name)) => special_register(&name),
            Node::Input(opcode, _) => narrow_load(&opcode),
            Node::Unknown(at, _) => {
                let instruction = &self.values.function[at.block].code[at.index];
                instruction
                    .guard
                    .is_none()
                    .then(|| narrow_load(&instruction.opcode))?
            }
            Node::Merge(block, reg) => {
                let incoming = self.values.incoming(block, reg)?.into_iter();
                incoming.map(|value| self.range(value)).reduce(Range::hull)
            }
        }
        .filter(|range| range.most <= mask(bits))
    }

    fn sum(&mut self, sum: &Sum, bits: u32) -> Option<Range> {
        let terms = sum.terms.iter();
        let terms = terms.map(|&(term, factor)| (self.range(term), signed(factor, bits)));
        Range::of_sum(sum.constant, terms, bits)
    }

    /// For a constant plus the likes of `n - (n & 3)`. Compilers count an unrolled loop down from there, and
    /// by the terms' own ranges it could wrap.
    fn rounded_down(&mut self, value: Value, sum: &Sum, bits: u32) -> Option<Range> {
        let &(remainder, _) = sum.terms.last().filter(|it| it.1 == mask(bits))?;
        let (opcode, &[whole, dropped]) = self.values.operation(remainder)? else {
            return None;
        };
        let dropped = (self.values.as_constant(dropped)).filter(|_| opcode.starts_with("and."))?;
        let parts = [(value, 1), (remainder, 1), (whole, u64::MAX)];
        let rest = self.values.sum(0, &parts, bits);
        let constant = self.values.as_constant(rest)?;
        Range::of_sum(constant, [(self.range(whole).masked(!dropped), 1)], bits)
    }

    fn operation(
        &mut self,
        value: Value,
        opcode: &str,
        operands: &[Value],
        bits: u32,
    ) -> Option<Range> {
        let (name, _) = opcode.split_once('.')?;
        if let ("selp", &[if_true, if_false, predicate]) = (name, operands) {
            let decided = self.range(predicate).exact();
            let sides = [(if_true, true), (if_false, false)].into_iter();
            let possible = sides.filter(|&(_, holds)| decided != Some((!holds).into()));
            return possible
                .map(|(side, holds)| self.assuming(predicate, holds, side))
                .reduce(Range::hull);
        }
        let ranges = Vec::from_iter(operands.iter().map(|&operand| self.range(operand)));
        // A signed operation on numbers that are not negative is the unsigned one.
        let may_be_negative =
            |(range, &operand): (&Range, &Value)| range.most > mask(self.values.bits(operand)) / 2;
        let is_signed = opcode.rsplit('.').next()?.starts_with('s');
        if is_signed && ranges.iter().zip(operands).any(may_be_negative) {
            return None;
        }
        Some(match (name, &ranges[..]) {
            ("setp", &[a, b]) => decide(self.values.comparison(value)?.relation, a, b),
            ("cvt", &[a]) => a,
            ("and", &[a, b]) => match (a.exact(), b.exact()) {
                (_, Some(kept)) => a.masked(kept),
                (Some(kept), _) => b.masked(kept),
                _ => Range::up_to(a.most.min(b.most)),
            },
            ("or", &[a, b]) => {
                let most = |range: Range| range.exact().unwrap_or(filled(range.most));
                Range::new(a.least.max(b.least), most(a) | most(b))
            }
            ("xor", &[a, b]) => Range::up_to(filled(a.most | b.most)),
            ("min", &[a, b]) => Range::new(a.least.min(b.least), a.most.min(b.most)),
            ("max", &[a, b]) => Range::new(a.least.max(b.least), a.most.max(b.most)),
            ("shr", &[a, by]) => {
                let shift = |value: u64, by: u64| if by < bits.into() { value >> by } else { 0 };
                Range::new(shift(a.least, by.most), shift(a.most, by.least))
            }
            ("div", &[a, b]) if b.least > 0 => Range::new(a.least / b.most, a.most / b.least),
            ("rem", &[a, b]) if b.least > 0 => Range::up_to(a.most.min(b.most - 1)),
            ("mul", &[a, b]) if !opcode.contains(".hi") => {
                Range::new(a.least.checked_mul(b.least)?, a.most.checked_mul(b.most)?)
            }
            _ => return None,
        })
    }

    fn assuming(&mut self, predicate: Value, holds: bool, value: Value) -> Range {
        let before = self.assumed.len();
        self.assumed
            .extend(consequences(self.values, predicate, holds));
        let answered = std::mem::take(&mut self.answered);
        let range = self.range(value);
        self.answered = answered;
        self.assumed.truncate(before);
        range
    }
}

/// The range of the predicate that compares two values.
fn decide(relation: Relation, a: Range, b: Range) -> Range {
    let (may_be_less, may_be_greater) = (a.least < b.most, a.most > b.least);
    let may_be_equal = a.least <= b.most && b.least <= a.most;
    let (may_hold, may_fail) = match relation {
        Relation::Eq => (may_be_equal, may_be_less || may_be_greater),
        Relation::Ne => (may_be_less || may_be_greater, may_be_equal),
        Relation::Lt => (may_be_less, may_be_equal || may_be_greater),
        Relation::Le => (may_be_less || may_be_equal, may_be_greater),
        Relation::Gt => (may_be_greater, may_be_equal || may_be_less),
        Relation::Ge => (may_be_greater || may_be_equal, may_be_less),
    };
    Range::new((!may_fail).into(), may_hold.into())
}

/// The limits are those of the PTX manual.
fn special_register(name: &str) -> Option<Range> {
    Some(match name.split('.').next()? {
        "%tid" => Range::up_to(1023),
        "%ntid" => Range::new(1, 1024),
        "%laneid" => Range::up_to(31),
        _ => return None,
    })
}

/// An unsigned load fills the rest of its register with zeros.
fn narrow_load(opcode: &str) -> Option<Range> {
    let ty = opcode.strip_prefix("ld.")?.rsplit('.').next()?;
    let bits =
        Some(type_bits(ty)).filter(|bits| (8..64).contains(bits) && ty.starts_with(['u', 'b']))?;
    Some(Range::up_to(mask(bits)))
}

#[cfg(test)]
mod tests {
    use super::Range;

    #[test]
    fn masked_range_holds_each_masked_number() {
        for (least, most) in (0..64).flat_map(|most| (0..=most).map(move |least| (least, most))) {
            for kept in (0..64).flat_map(|it: u64| [it, !it]) {
                let range = Range::new(least, most).masked(kept);
                let is_within = |it: u64| (range.least..=range.most).contains(&(it & kept));
                assert!((least..=most).all(is_within), "{least}..={most} & {kept}");
            }
        }
    }
}
