//! Chooses, for each natural loop, whether it needs a gate and in which shape.
//!
//! A loop is left as it is only if its whole run is proved to be short. The lengths of inner loops
//! are often unknown, but fixed before the nest. Then one test before the nest picks a copy of it in
//! which they are short, and so untouched.

mod lengths;
mod meetings;
mod nests;

use rustc_hash::FxHashMap;

use self::lengths::Count;
use super::expression::Expression;
use super::strips::{Body, Guard, Shape};
use crate::analyse::calls::{Site, per_block};
use crate::analyse::cuts::Summaries;
use crate::analyse::flow::Flow;
use crate::analyse::loops::{LoopId, Loops};
use crate::analyse::ranges::Ranges;
use crate::analyse::sources::Sources;
use crate::analyse::together::Units;
use crate::analyse::values::{Point, Relation, Values};
use crate::analyse::weight::size;
use crate::ir::{BlockId, Builder, End, Function, Instruction, Unit};
use crate::verify::ends::unpolled_latches;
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
    knob("K_NEST", 2)
}
/// A larger loop is never copied.
const LARGEST_COPIED: u64 = 600;

/// What a function's callees are like.
pub struct Callees<'a> {
    pub sites: &'a [Site],
    /// For each function, the most that it runs without reading its bell.
    pub weights: &'a [u64],
    pub summaries: &'a Summaries,
    /// For each function, whether it shares this one's fuel. It is empty if none does.
    pub returns_fuel: &'a [bool],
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
    let sources = Sources::new(&original, &loops);
    let own_weight = |block: BlockId| {
        let branches = u64::from(original[block].end.chooser().is_some());
        let code = original[block]
            .code
            .iter()
            .map(|it| sources.weight(it))
            .sum::<u64>();
        call_weights[block.index()].saturating_add(code + branches)
    };
    let mut placer = Placer {
        ranges: Ranges::new(&mut values),
        units: Units::new(&original, &flow, &surroundings),
        calls_meet: per_block(original.len(), callees.sites, &callees.summaries.meets),
        calls_burn_fuel: match callees.returns_fuel {
            [] => vec![false; original.len()],
            all => per_block(original.len(), callees.sites, all),
        },
        sources: &sources,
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
    sources: &'a Sources,
    /// For each block.
    calls_meet: Vec<Option<Unit>>,
    calls_burn_fuel: Vec<bool>,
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
        let Some(test) = self.test_before_nest(id, version, &blocks) else {
            return self.reshape(id, version, preheader, true);
        };
        let first_new = self.function.len();
        let copies = self.function.copy_blocks(&blocks, preheader);
        let originals = self.loops.all_blocks(id).into_iter();
        let fast = Version {
            blocks: originals
                .map(|block| (block, copies[&version.of(block)]))
                .collect(),
            bounds: test.bounds,
        };
        let [to_fast, to_slow] = [&fast, version].map(|version| {
            self.function.add_block(
                preheader,
                Vec::new(),
                End::Jump(version.of(self.loops[id].header)),
            )
        });
        let mut builder = Builder::at_end(self.function, preheader);
        builder.extend(test.code);
        builder.end(End::when(test.holds, to_fast, to_slow));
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
        // Inner loops that have gates mostly run far less long than they could.
        for child in looped
            .children
            .iter()
            .filter(|&&child| !self.is_short(child, &version.bounds))
        {
            runs.insert(*child, runs[child].min(short_run()) / nest_allowance() / 2);
        }
        let likely = self.longest_path(Some(id), &looped.blocks, &runs);
        // Strips would only cost registers, and make every frame of a recursion larger.
        let is_heavy =
            likely >= knob("K_FUEL", 320) && !looped.children.is_empty() && meetings.is_none();
        if is_heavy
            || looped
                .blocks
                .iter()
                .any(|block| self.calls_burn_fuel[block.index()])
        {
            let first_new = self.function.len();
            Builder::at_end(self.function, version.of(looped.latches[0])).fuel_gate(likely);
            blocks.extend(self.function.ids().skip(first_new));
            return Placed {
                blocks,
                weight: iteration,
            };
        }

        let together = meetings
            .filter(|&(_, together)| together)
            .map(|(unit, _)| unit);
        let size = self.size(&blocks).max(1);
        let may_copy =
            may_copy && size <= LARGEST_COPIED && meetings.is_none() == together.is_none();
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
        // The copies of a counted loop are repeated, so fewer serve.
        let counted_copies = if keeps_rolled {
            1
        } else {
            1 << (knob("K_CSIZE", 384) / size)
                .min(knob("K_CWEIGHT", 1024).max(most_weight) / iteration)
                .clamp(1, MOST_COPIES)
                .ilog2()
        };
        let repeats = 1
            << (knob("K_CWEIGHT", 1024).max(most_weight)
                / iteration.saturating_mul(counted_copies))
            .max(1)
            .ilog2();
        let guard = (may_copy && meetings.is_none())
            .then(|| self.guard(id, version, counted_copies * repeats, iteration))
            .flatten();
        let (copies, repeats) = if guard.is_some() {
            (counted_copies, repeats)
        } else {
            (copies, 1)
        };
        let shape = Shape {
            copies,
            repeats,
            turn_weight: iteration.saturating_mul(copies * repeats).min(1 << 24),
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
        let blocks = match guard {
            Some(guard) => shape.apply_counted(self.function, body, guard),
            None => shape.apply(self.function, body),
        };
        Placed {
            blocks,
            weight: shape.turn_weight.max(short_run()),
        }
    }

    /// What a counted loop needs to run strips without its exit test, in turns of so many iterations.
    fn guard(&mut self, id: LoopId, version: &Version, turn: u64, iteration: u64) -> Option<Guard> {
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
            turn - 1
        } else {
            2 * turn
        });
        let limit = values.constant(limit, values.bits(least));
        let is_short = values.compare(trips.most, Relation::Le, limit);
        let mut expression = Expression::at(Point::start(header));
        let is_short = expression.compute(values, registers, is_short)?.as_reg()?;
        let code = std::mem::take(&mut expression.code);
        let trips = expression.compute(values, registers, least)?.as_reg()?;
        let test = (version.of(counter.test.0), version.of(counter.test.1));
        // Lanes with many trips and lanes with few would take turns, in every run of an inner loop.
        let differs = code
            .iter()
            .flat_map(Instruction::registers)
            .any(|reg| self.sources.differs_by_lane(reg));
        (self.loops[id].parent.is_none() || !differs || knob("K_VARY", 0) == 1).then_some(Guard {
            code,
            is_short,
            long_code: expression.code,
            trips,
            test,
        })
    }
}
