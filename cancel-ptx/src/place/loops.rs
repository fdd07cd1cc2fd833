//! Chooses, for each natural loop, whether it needs a gate and in which shape.
//!
//! A loop is left as it is only if its whole run is proved to be short. The lengths of inner loops
//! are often unknown, but fixed before the nest. Then one test before the nest picks a copy of it in
//! which they are short, and so untouched.

use rustc_hash::FxHashMap;

use super::expression::Expression;
use super::strips::{Body, Guard, Shape};
use crate::analyse::calls::{Site, per_block};
use crate::analyse::count::{Counter, Trips, counters};
use crate::analyse::cuts::Summaries;
use crate::analyse::flow::Flow;
use crate::analyse::loops::{LoopId, Loops};
use crate::analyse::ranges::Ranges;
use crate::analyse::together::Units;
use crate::analyse::values::{Node, Point, Relation, Value, Values, mask};
use crate::analyse::weight::{size, weight};
use crate::ir::{Barrier, BlockId, Builder, Effect, End, Function, Instruction, Operand, Unit};
use crate::parse::template;
use crate::verify::ends::{MOST_TRIPS, unpolled_latches};
use crate::verify::polls::Polls;

pub fn knob(name: &str, default: u64) -> u64 {
    std::env::var(name)
        .ok()
        .and_then(|it| it.parse().ok())
        .unwrap_or(default)
}

/// The weight of the longest run that needs no gate.
pub fn short_run() -> u64 {
    knob("K_SHORT", 1024)
}
/// A turn holds as many copies of a body as fit in this size and this weight.
fn turn_size() -> u64 {
    knob("K_SIZE", 256)
}
fn turn_weight() -> u64 {
    knob("K_WEIGHT", 768)
}
const MOST_COPIES: u64 = 32;
/// Inner loops mostly run far less long than they could, so a turn that has some may weigh this many
/// times more.
fn nest_allowance() -> u64 {
    knob("K_NEST", 4)
}
/// A larger loop is never copied.
fn largest_copied() -> u64 {
    knob("K_LARGEST", 600)
}

/// Gives every loop an empty block as its only way in, and another as its only way round.
pub fn add_preheaders_and_latches(function: &mut Function) {
    let flow = Flow::new(function);
    let loops = Loops::new(&flow);
    let latches = Vec::from_iter(loops.ids().map(|id| {
        let (header, ways_round) = (loops[id].header, &loops[id].latches);
        let latch = function.add_block(
            *ways_round.last().expect("it is a loop"),
            Vec::new(),
            End::Trap,
        );
        function[latch].position.1 = u32::MAX;
        function[latch].depth = function[header].depth;
        ways_round
            .iter()
            .for_each(|&from| function[from].end.redirect(header, latch));
        (header, latch)
    }));
    // The old header becomes the preheader, and its code moves on.
    for (header, latch) in latches {
        let code = std::mem::take(&mut function[header].code);
        let moved = Builder::at_end(function, header).split();
        function[moved].code = code;
        function[latch].end = End::Jump(moved);
    }
    function.remove_unreachable();
}

/// What a function's callees are like.
pub struct Callees<'a> {
    pub sites: &'a [Site],
    /// For each function, the most that it runs without reading its bell.
    pub weights: &'a [u64],
    pub summaries: &'a Summaries,
}

/// Gates the loops of a function that has its preheaders and latches. Returns the most that it then
/// runs without reading its bell.
pub fn gate(function: &mut Function, callees: &Callees) -> u64 {
    let original = function.clone();
    let flow = Flow::new(&original);
    let loops = Loops::new(&flow);
    let mut values = Values::new(&original, &flow);
    let surroundings = callees.summaries.surroundings(&original, callees.sites);
    let mut call_weights = vec![0u64; original.len()];
    // A call through a pointer has several sites, and counts as the heaviest of them.
    for call in callees
        .sites
        .chunk_by(|a, b| (a.block, a.index) == (b.block, b.index))
    {
        let heaviest = call
            .iter()
            .map(|site| callees.weights[site.callee])
            .max()
            .unwrap_or(0);
        call_weights[call[0].block.index()] =
            call_weights[call[0].block.index()].saturating_add(heaviest);
    }
    let own_weight = |block: BlockId| {
        let branches = u64::from(original[block].end.chooser().is_some());
        let code = original[block].code.iter().map(weight).sum::<u64>();
        call_weights[block.index()].saturating_add(code + branches)
    };
    let mut placer = Placer {
        ranges: Ranges::new(&mut values),
        units: Units::new(&original, &flow, &surroundings),
        calls_meet: per_block(original.len(), callees.sites, &callees.summaries.meets),
        polls: Polls::new(&original, &flow).in_loops,
        weights: original.ids().map(own_weight).collect(),
        counts: FxHashMap::default(),
        function,
        loops: &loops,
        values,
    };
    for id in loops.ids() {
        let count = placer.count(id);
        placer.counts.extend(count.map(|count| (id, count)));
    }
    let mut runs = FxHashMap::default();
    for id in loops.ids().filter(|&id| loops[id].parent.is_none()) {
        runs.insert(id, placer.place(id, &Version::default()).weight);
    }
    let outermost = flow.order.iter().copied().filter(|&block| {
        loops
            .innermost(block)
            .is_none_or(|id| loops[id].parent.is_none() && loops[id].header == block)
    });
    let total = placer.longest_path(None, &outermost.collect::<Vec<_>>(), &runs);
    function.remove_unreachable();
    total
}

/// What is known of how often a loop goes round.
struct Count {
    counter: Counter,
    /// From its entry.
    trips: Trips,
    /// The most that `trips.most` can be.
    most: u64,
}

impl Count {
    /// How often the body can start if `trips.most` is at most this.
    fn iterations(&self, most: u64) -> u64 {
        most.saturating_add(if self.counter.is_exact() { 1 } else { 2 })
    }
}

/// One copy of a nest.
#[derive(Clone, Default)]
struct Version {
    /// The blocks that stand for the original's. Any other stands for itself.
    blocks: FxHashMap<BlockId, BlockId>,
    /// What a test before the nest has shown of each loop's [`Trips::most`].
    bounds: FxHashMap<LoopId, u64>,
}

impl Version {
    fn of(&self, original: BlockId) -> BlockId {
        *self.blocks.get(&original).unwrap_or(&original)
    }
}

/// A loop that has its gates.
struct Placed {
    /// Without its preheader.
    blocks: Vec<BlockId>,
    /// The most that it runs without reading its bell.
    weight: u64,
}

/// The analyses are of the function as it was, while `function` changes.
struct Placer<'a, 'f> {
    function: &'a mut Function,
    loops: &'a Loops,
    values: Values<'f>,
    ranges: Ranges,
    units: Units,
    /// For each block.
    calls_meet: Vec<Option<Unit>>,
    polls: Vec<bool>,
    weights: Vec<u64>,
    counts: FxHashMap<LoopId, Count>,
}

impl Placer<'_, '_> {
    fn preheader(&self, id: LoopId) -> BlockId {
        self.values
            .flow
            .dominator(self.loops[id].header)
            .expect("a loop has its preheader")
    }

    /// Of the loop's counters, the one that bounds it most tightly, and among equals one whose test
    /// can be dropped.
    fn count(&mut self, id: LoopId) -> Option<Count> {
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
    fn longest_path(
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
    fn run_weight(&self, id: LoopId, bounds: &FxHashMap<LoopId, u64>) -> Option<u64> {
        let count = self.counts.get(&id)?;
        let iterations = count.iterations(count.most.min(*bounds.get(&id).unwrap_or(&u64::MAX)));
        if iterations > MOST_TRIPS {
            return None;
        }
        let children = self.loops[id].children.iter();
        let runs = children
            .map(|&child| Some((child, self.run_weight(child, bounds)?)))
            .collect::<Option<_>>()?;
        Some(iterations.saturating_mul(self.longest_path(Some(id), &self.loops[id].blocks, &runs)))
    }

    fn is_short(&self, id: LoopId, bounds: &FxHashMap<LoopId, u64>) -> bool {
        self.run_weight(id, bounds)
            .is_some_and(|weight| weight <= short_run())
    }

    /// Whether the loop may be what the backend made of a copy or fill of fixed size. A cut within
    /// it would leave a value torn.
    fn is_fixed_copy(&self, id: LoopId) -> bool {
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
                "ld" | "st" | "add" | "mov" | "setp" | "cvt" | "cvta" | "shl"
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
        self.counts
            .get(&id)
            .is_some_and(|count| count.most < MOST_TRIPS / 2 && self.is_constant(count.trips.most))
            && looped.children.is_empty()
            && code().count() <= 64
            && only_moves
            && stores().next().is_some()
            && stored.all(|reg| computed().all(|other| other != reg))
    }

    fn is_constant(&self, value: Value) -> bool {
        match self.values.node(value) {
            Node::Sum(sum) => sum.terms.iter().all(|&(term, _)| self.is_constant(term)),
            Node::Operation(_, operands) => {
                self.values.block(value) == BlockId::ENTRY
                    && operands.iter().all(|&it| self.is_constant(it))
            }
            _ => false,
        }
    }

    fn size(&self, blocks: &[BlockId]) -> u64 {
        let hot = blocks
            .iter()
            .map(|&block| &self.function[block])
            .filter(|block| !block.is_cold);
        hot.map(|block| {
            block.code.iter().map(size).sum::<u64>() + u64::from(block.end.chooser().is_some())
        })
        .sum()
    }

    /// The largest unit that meets in the loop, and whether its threads are together throughout.
    fn meetings(&self, id: LoopId) -> Option<(Unit, bool)> {
        let original = self.values.function;
        let meetings = self.loops.all_blocks(id).into_iter().flat_map(|block| {
            let own = original
                .meeting(block)
                .map(|(_, unit)| (unit, self.units[unit].is_apart[block.index()]));
            let is_special = |it: &Instruction| {
                matches!(it.effect(), Effect::Barrier(_) | Effect::NeedsWhole(_))
            };
            let other = original[block]
                .code
                .iter()
                .any(|it| is_special(it) && it.meets().is_none());
            let called = self.calls_meet[block.index()].or(other.then_some(Unit::Block));
            own.into_iter().chain(called.map(|unit| (unit, true)))
        });
        let (unit, is_apart) = meetings.reduce(|a, b| (a.0.max(b.0), a.1 || b.1))?;
        Some((unit, !is_apart))
    }

    /// Whether the code gives the same results on all threads that meet in the loop.
    fn is_uniform(&self, id: LoopId, code: &[Instruction]) -> bool {
        let Some((unit, _)) = self.meetings(id) else {
            return true;
        };
        let known = self.values.function.registers.len();
        let mut read = code
            .iter()
            .flat_map(Instruction::registers)
            .filter(|reg| reg.index() < known);
        let mut names = code.iter().flat_map(Instruction::names);
        read.all(|reg| self.units[unit].is_uniform(reg))
            && !names.any(|it| it.starts_with("%tid") || it == "%laneid")
    }

    /// A plain meeting like one of the whole unit that no thread can leave the loop or go round it
    /// without.
    fn regular_meeting(&self, id: LoopId, unit: Unit) -> Option<Instruction> {
        let (original, flow, blocks) = (
            self.values.function,
            self.values.flow,
            self.loops.all_blocks(id),
        );
        let leaves = |to: BlockId| !self.loops.contains(id, to) && !self.is_panic(to);
        let ends = blocks
            .iter()
            .copied()
            .filter(|&block| original[block].end.successors().any(leaves));
        let ends = Vec::from_iter(ends.chain(self.loops[id].latches.iter().copied()));
        let regular = blocks.into_iter().find(|&block| {
            self.units[unit].holds_all(original, block, unit)
                && ends.iter().all(|&end| flow.dominates(block, end))
        })?;
        match original[regular].code[0].effect() {
            Effect::Barrier(Barrier {
                id: Operand::Int(id),
                ..
            }) => template(&format!("bar.sync {id};")).pop(),
            Effect::Collective(_) => template("bar.warp.sync -1;").pop(),
            _ => None,
        }
    }

    fn is_panic(&self, block: BlockId) -> bool {
        let block = &self.values.function[block];
        block.end == End::Trap
            || block.end == End::Exit
                && block
                    .code
                    .iter()
                    .any(|it| matches!(it.effect(), Effect::Call))
    }

    fn place(&mut self, id: LoopId, version: &Version) -> Placed {
        let blocks = Vec::from_iter(
            self.loops
                .all_blocks(id)
                .into_iter()
                .map(|block| version.of(block)),
        );
        if self.is_short(id, &version.bounds) || self.is_fixed_copy(id) {
            let weight = self.run_weight(id, &version.bounds).expect("it is bounded");
            return Placed { blocks, weight };
        }
        let preheader = version.of(self.preheader(id));
        let Some((guard, bounds)) = self.test_before_nest(id, version, &blocks) else {
            return self.reshape(id, version, preheader, true);
        };
        let first_new = self.function.len();
        let copies = self.function.copy_blocks(&blocks, preheader);
        let originals = self.loops.all_blocks(id).into_iter();
        let fast = Version {
            blocks: originals
                .map(|block| (block, copies[&version.of(block)]))
                .collect(),
            bounds,
        };
        let [to_fast, to_slow] = [&fast, version].map(|version| {
            self.function.add_block(
                preheader,
                Vec::new(),
                End::Jump(version.of(self.loops[id].header)),
            )
        });
        let mut builder = Builder::at_end(self.function, preheader);
        builder.extend(guard.0);
        builder.end(End::when(guard.1, to_fast, to_slow));
        let weight = match self
            .run_weight(id, &fast.bounds)
            .filter(|&weight| weight <= short_run())
        {
            Some(weight) => weight,
            None => self.reshape(id, &fast, to_fast, true).weight,
        };
        let weight = weight.max(self.reshape(id, version, to_slow, false).weight);
        let blocks = blocks
            .into_iter()
            .chain(self.function.ids().skip(first_new))
            .collect();
        Placed { blocks, weight }
    }

    /// Code for the preheader that tells whether inner loops are short, and the bounds that it checks.
    #[allow(clippy::type_complexity)]
    fn test_before_nest(
        &mut self,
        id: LoopId,
        version: &Version,
        blocks: &[BlockId],
    ) -> Option<((Vec<Instruction>, crate::ir::Reg), FxHashMap<LoopId, u64>)> {
        let never_polls = self.values.function[self.loops[id].header]
            .depth
            .never_polls();
        let is_apart = self.meetings(id).is_some_and(|(_, together)| !together);
        if self.size(blocks) > largest_copied()
            || never_polls
            || is_apart
            || knob("K_HOIST", 1) == 0
        {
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
        self.is_uniform(id, &expression.code)
            .then_some(((expression.code, holds), bounds))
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
            self.is_short(child, &trial).then(|| tighter.collect())
        })
    }

    /// Gates the inner loops and then the loop itself, which is entered from `preheader`.
    fn reshape(
        &mut self,
        id: LoopId,
        version: &Version,
        preheader: BlockId,
        may_copy: bool,
    ) -> Placed {
        let (original, looped) = (self.values.function, &self.loops[id]);
        let own = looped
            .blocks
            .iter()
            .filter(|&&block| self.loops.innermost(block) == Some(id));
        let (mut blocks, mut runs) = (
            Vec::from_iter(own.map(|&block| version.of(block))),
            FxHashMap::default(),
        );
        for &child in &looped.children {
            let placed = self.place(child, version);
            blocks.extend(placed.blocks);
            runs.insert(child, placed.weight);
        }
        let iteration = self.longest_path(Some(id), &looped.blocks, &runs);
        if original[looped.header].depth.never_polls() {
            let weight = self.run_weight(id, &version.bounds).unwrap_or(u64::MAX);
            return Placed { blocks, weight };
        }
        if unpolled_latches(original, self.loops, id, &self.polls).is_empty() {
            // The user's own polls set its pace.
            return Placed {
                blocks,
                weight: iteration,
            };
        }

        let meetings = self.meetings(id);
        let together = meetings
            .filter(|&(_, together)| together)
            .map(|(unit, _)| unit);
        let size = self.size(&blocks).max(1);
        let may_copy =
            may_copy && size <= largest_copied() && meetings.is_none() == together.is_none();
        let keeps_rolled = original[looped.header]
            .code
            .iter()
            .any(Instruction::is_no_unroll);
        let most_weight = turn_weight()
            * if looped.children.is_empty() {
                1
            } else {
                nest_allowance()
            };
        let fitting = (turn_size() / size)
            .min(most_weight / iteration)
            .clamp(1, MOST_COPIES);
        let copies = if may_copy && !keeps_rolled {
            1 << fitting.ilog2()
        } else {
            1
        };
        let shape = Shape {
            copies,
            turn_weight: iteration.saturating_mul(copies).min(1 << 24),
            first_turns: (short_run() / copies / iteration).max(1),
            stays_together: together.is_some(),
            meeting: together.and_then(|unit| self.regular_meeting(id, unit)),
        };
        let body = Body {
            preheader,
            header: version.of(looped.header),
            latch: version.of(looped.latches[0]),
            blocks,
        };
        let peels = looped.parent.is_some() && knob("K_PEEL", 0) == 1 || knob("K_COUNTED", 1) == 0;
        let guard = if may_copy && !peels {
            self.guard(id, version, copies, iteration)
        } else {
            None
        };
        let blocks = match guard {
            Some(guard) => shape.apply_counted(self.function, body, guard),
            None => shape.apply(self.function, body),
        };
        Placed {
            blocks,
            weight: shape.turn_weight.max(short_run()),
        }
    }

    /// What a counted loop needs to run strips without its exit test.
    fn guard(
        &mut self,
        id: LoopId,
        version: &Version,
        copies: u64,
        iteration: u64,
    ) -> Option<Guard> {
        let counter = self
            .counts
            .get(&id)
            .filter(|it| it.counter.is_whole_test)?
            .counter
            .clone();
        let (header, preheader) = (self.loops[id].header, self.preheader(id));
        let (values, registers) = (&mut self.values, &mut self.function.registers);
        let trips = counter.trips(values, &self.ranges, counter.value, (preheader, header));
        let least = trips.least?;
        // A loop that is not short then has trips for a whole turn.
        let limit = (short_run() / iteration).max(if least == trips.most {
            copies - 1
        } else {
            2 * copies
        });
        let limit = values.constant(limit, values.bits(least));
        let is_short = values.compare(trips.most, Relation::Le, limit);
        let mut expression = Expression::at(Point::start(header));
        let is_short = expression.compute(values, registers, is_short)?.as_reg()?;
        let code = std::mem::take(&mut expression.code);
        let trips = expression.compute(values, registers, least)?.as_reg()?;
        let test = (version.of(counter.test.0), version.of(counter.test.1));
        let is_uniform = self.is_uniform(id, &code) && self.is_uniform(id, &expression.code);
        is_uniform.then_some(Guard {
            code,
            is_short,
            long_code: expression.code,
            trips,
            test,
        })
    }
}
