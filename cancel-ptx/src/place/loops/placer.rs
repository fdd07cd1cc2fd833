//! What is known of a function's loops while they get their gates.

use rustc_hash::FxHashMap;

use crate::analyse::count::{Counter, Trips};
use crate::analyse::loops::{LoopId, Loops};
use crate::analyse::ranges::Ranges;
use crate::analyse::sources::Sources;
use crate::analyse::together::Units;
use crate::analyse::values::Values;
use crate::ir::{BlockId, Function, Reg, Unit};

/// The weight of the longest run that needs no gate.
pub const SHORT_RUN: u64 = 1024;

/// No inner loop passes the test if a run of it weighs more than this.
pub const LONGEST_MEASURED_RUN: u64 = 4 * SHORT_RUN;

/// What is known of how often a loop goes round.
pub struct Count {
    pub counter: Counter,
    /// From its entry.
    pub trips: Trips,
    /// The most that `trips.most` can be.
    pub most: u64,
}

impl Count {
    /// How much more often than `trips.most` the body can start.
    pub fn extra_iterations(&self) -> u64 {
        if self.counter.is_exact() { 1 } else { 2 }
    }
}

/// One copy of a nest.
#[derive(Clone, Default)]
pub struct Version {
    /// The blocks that stand for the original's. Any other stands for itself.
    pub blocks: FxHashMap<BlockId, BlockId>,
    /// The loops that a test before the nest has shown to be short, and the weight of a run of each.
    pub measured: FxHashMap<LoopId, Reg>,
}

impl Version {
    pub fn of(&self, original: BlockId) -> BlockId {
        *self.blocks.get(&original).unwrap_or(&original)
    }
}

/// What a run of a loop adds to an iteration of the loop around it.
#[derive(Clone, Copy)]
pub struct Weight {
    /// The most that it runs without reading its bell.
    pub most: u64,
    /// Less than that if it may well end early.
    pub likely: u64,
}

/// The analyses are of the function as it was, while `function` changes.
pub struct Placer<'a, 'f> {
    pub function: &'a mut Function,
    pub loops: &'a Loops,
    pub values: Values<'f>,
    pub ranges: Ranges,
    pub units: Units,
    pub sources: &'a Sources,
    pub cuts_stretches: bool,
    /// For each block.
    pub calls_meet: Vec<Option<Unit>>,
    pub calls_burn_fuel: Vec<bool>,
    pub polls: Vec<bool>,
    pub weights: Vec<u64>,
    pub counts: FxHashMap<LoopId, Count>,
    /// The size of the largest set of copies that one loop may have.
    pub room: u64,
}

impl Placer<'_, '_> {
    pub fn preheader(&self, id: LoopId) -> BlockId {
        self.values
            .flow
            .dominator(self.loops[id].header)
            .expect("a loop has its preheader")
    }
}
