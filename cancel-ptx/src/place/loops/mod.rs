//! Chooses, for each natural loop, whether it needs a gate and in which form.
//!
//! A loop is left as it is only if its whole run is proved to be short. The lengths of inner loops
//! are often unknown, but fixed before the nest. Then one test before the nest picks a copy of it in
//! which they are short, and so untouched.

mod forms;
mod lengths;
mod meetings;
mod nests;
mod placer;
mod treatments;

use rustc_hash::FxHashMap;

use self::forms::{Form, Iteration};
pub use self::placer::SHORT_RUN;
use self::placer::{Placer, Version, Weight};
use super::strips::Body;
use crate::analyse::calls::{Site, per_block};
use crate::analyse::cuts::Summaries;
use crate::analyse::flow::Flow;
use crate::analyse::loops::{LoopId, Loops};
use crate::analyse::ranges::Ranges;
use crate::analyse::sources::Sources;
use crate::analyse::together::Units;
use crate::analyse::values::Values;
use crate::analyse::weight::size;
use crate::ir::{BlockId, Builder, End, Function};
use crate::report::Entry;
use crate::verify::ends::unpolled_latches;
use crate::verify::polls::Polls;

/// A larger loop is never copied.
const LARGEST_COPIED: u64 = 600;

/// A function's loops share this size equally for their copies, or ptxas would take minutes over
/// a function with hundreds of them.
const ROOM_FOR_COPIES: u64 = 16_384;

/// What a function's callees are like.
pub struct Callees<'a> {
    pub sites: &'a [Site],
    /// For each function, the most that it runs without reading its bell.
    pub weights: &'a [u64],
    pub summaries: &'a Summaries,
    /// Whether the bell may be read within code that needs no gate.
    pub cuts_stretches: bool,
    /// For each function, whether it shares this one's fuel. It is empty if none does.
    pub returns_fuel: &'a [bool],
}

/// Gates the loops of a function that has its preheaders and latches. Returns the most that a call
/// runs without reading its bell, and what became of each loop.
pub fn gate(function: &mut Function, callees: &Callees) -> (u64, Vec<Entry>) {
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
        cuts_stretches: callees.cuts_stretches,
        polls: Polls::new(&original, &flow).in_loops,
        weights: original.ids().map(own_weight).collect(),
        counts: FxHashMap::default(),
        room: LARGEST_COPIED.min(ROOM_FOR_COPIES / loops.ids().count().max(1) as u64),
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
        runs.insert(id, placer.place(id, &Version::default()).weight.most);
    }
    let outermost = flow.order.iter().copied().filter(|&block| {
        loops
            .innermost(block)
            .is_none_or(|id| loops[id].parent.is_none() && loops[id].header == block)
    });
    let outermost = Vec::from_iter(outermost);
    let total = placer.longest_path(None, &outermost, &runs);
    let entries = loops.ids().map(|id| placer.entry(id)).collect();
    function.remove_unreachable();
    (total, entries)
}

/// A loop that has its gates.
struct Placed {
    /// Without its preheader.
    blocks: Vec<BlockId>,
    weight: Weight,
}

impl Placer<'_, '_> {
    /// Strips in such a loop would make every frame of the recursion larger.
    fn has_recursive_call(&self, id: LoopId) -> bool {
        (self.loops.all_blocks(id).iter()).any(|block| self.calls_burn_fuel[block.index()])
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
        let originals = self.loops.all_blocks(id);
        let mut blocks = Vec::from_iter(originals.iter().map(|&block| version.of(block)));
        if let Some(weight) = self.weight_if_untouched(id, version) {
            let first_new = self.function.len();
            self.heed_bell_if_heavy(id, version, weight);
            blocks.extend(self.function.ids().skip(first_new));
            return Placed { blocks, weight };
        }
        let preheader = version.of(self.preheader(id));
        let Some(test) = self.test_before_nest(id, &blocks) else {
            return self.reshape(id, version, preheader, true);
        };
        let first_new = self.function.len();
        let copies = self.function.copy_blocks(&blocks, preheader);
        let copy_of = |block| (block, copies[&version.of(block)]);
        let fast = Version {
            blocks: originals.into_iter().map(copy_of).collect(),
            measured: test.weights,
        };
        let [to_fast, to_slow] = [&fast, version].map(|version| {
            let header = version.of(self.loops[id].header);
            (self.function).add_block(preheader, Vec::new(), End::Jump(header))
        });
        let mut builder = Builder::at_end(self.function, preheader);
        builder.extend(test.code);
        builder.end(End::when(test.holds, to_fast, to_slow));
        let fast = self.reshape(id, &fast, to_fast, true).weight;
        let slow = self.reshape(id, version, to_slow, false).weight;
        let new_blocks = self.function.ids().skip(first_new);
        Placed {
            blocks: blocks.into_iter().chain(new_blocks).collect(),
            weight: Weight {
                most: fast.most.max(slow.most),
                likely: fast.likely.max(slow.likely),
            },
        }
    }

    /// A loop of a few heavy iterations has no gate, and is a long stretch all the same.
    fn heed_bell_if_heavy(&mut self, id: LoopId, version: &Version, run: Weight) {
        let looped = &self.loops[id];
        let latch = version.of(looped.latches[0]);
        if self.cuts_stretches
            && run.likely > 2 * SHORT_RUN
            && !self.is_fixed_copy(id)
            && self.meetings(id).is_none()
            && self.function[latch].depth.always_polls()
        {
            let mut builder = Builder::at_end(self.function, latch);
            let bell = builder.read_bell_afresh();
            builder.heed(bell);
        }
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
        let own = (looped.blocks.iter()).filter(|&&block| self.loops.innermost(block) == Some(id));
        let mut blocks = Vec::from_iter(own.map(|&block| version.of(block)));
        let mut runs = FxHashMap::default();
        for &child in &looped.children {
            let placed = self.place(child, version);
            blocks.extend(placed.blocks);
            runs.insert(child, placed.weight);
        }
        let longest = |run: &dyn Fn(LoopId, Weight) -> u64| {
            let runs = runs
                .iter()
                .map(|(&child, &weight)| (child, run(child, weight)));
            self.longest_path(Some(id), &looped.blocks, &runs.collect())
        };
        let is_measured = |child| version.measured.contains_key(&child);
        let iteration = Iteration {
            most: longest(&|_, run| run.most),
            likely: longest(&|_, run| run.likely),
            unmeasured: longest(&|child, run| if is_measured(child) { 0 } else { run.likely }),
            measured: Vec::from_iter(
                (looped.children.iter()).filter_map(|it| version.measured.get(it).copied()),
            ),
        };
        // A loop that has gates mostly runs far less long than it could.
        let likely = (iteration.likely.saturating_mul(4)).clamp(SHORT_RUN / 4, SHORT_RUN);
        let mut weight = Weight {
            most: iteration.most,
            likely: likely.max(iteration.likely),
        };
        if original[looped.header].depth.never_polls() {
            weight.most = self.run_weight(id).unwrap_or(u64::MAX);
            return Placed { blocks, weight };
        }
        if unpolled_latches(original, self.loops, id, &self.polls).is_empty() {
            // The user's own polls set its pace.
            return Placed { blocks, weight };
        }

        let size = self.size(&blocks).max(1);
        let (first_new, latch) = (self.function.len(), version.of(looped.latches[0]));
        let body = Body {
            preheader,
            header: version.of(looped.header),
            latch,
            blocks: &blocks,
        };
        if self.has_recursive_call(id) {
            // All of the recursion shares the fuel, so what is burnt here need not be counted again.
            Builder::at_end(self.function, latch).fuel_gate(iteration.likely);
            blocks.extend(self.function.ids().skip(first_new));
            weight.likely = 0;
            return Placed { blocks, weight };
        }
        match self.form(id, version, &iteration, size, may_copy) {
            Form::Fuel => Builder::at_end(self.function, latch).fuel_gate(iteration.likely),
            Form::InPlace(form) => form.apply(self.function, &body),
            Form::Unrolled(turn, guard) => turn.apply_counted(self.function, &body, guard),
            Form::Copied(turn) => turn.apply(self.function, &body),
        }
        blocks.extend(self.function.ids().skip(first_new));
        weight.most = weight.most.max(SHORT_RUN);
        Placed { blocks, weight }
    }
}
