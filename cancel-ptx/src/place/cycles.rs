//! Gates for the cycles that cannot be cut into strips: loops with several ways in, and
//! whatever else the verifier would not accept. All of them count down the thread's fuel, and poll when it runs out.

use crate::analyse::flow::Flow;
use crate::analyse::loops::Loops;
use crate::analyse::weight::weight;
use crate::ir::{BlockId, Builder, Function};
use crate::location::RawPlace;
use crate::report::{Cycle, Entry, Exemption, Treatment};
use crate::verify::ends::unproved_edges;

fn weight_of(function: &Function, block: BlockId) -> u64 {
    1 + function[block].code.iter().map(weight).sum::<u64>()
}

fn gate_edge(function: &mut Function, (from, to): (BlockId, BlockId), weight: u64) {
    if !function[to].depth.never_polls() {
        let between = function.split_edge(from, to);
        Builder::at_end(function, between).fuel_gate(weight);
    }
}

/// What becomes of the function's recursion, and of its loops with several ways in.
pub fn other_cycles(function: &Function) -> Vec<Entry> {
    let entry = |block: BlockId, cycle| {
        let treatment = match function[block].depth.never_polls() {
            true => Treatment::Exempt(Exemption::NoPoll),
            false => Treatment::Gated,
        };
        let from_there = Vec::from_iter(function.ids().skip(block.index()).take(3));
        (RawPlace::of_blocks(function, &from_there), cycle, treatment)
    };
    let edges = Flow::new(function).irreducible_edges().into_iter();
    let recursion = function
        .circumstances
        .is_recursive
        .then(|| entry(BlockId::ENTRY, Cycle::Recursion));
    recursion
        .into_iter()
        .chain(edges.map(|(_, to)| entry(to, Cycle::Irreducible)))
        .collect()
}

pub fn gate_irreducible(function: &mut Function) {
    let flow = Flow::new(function);
    let edges = flow.irreducible_edges();
    if edges.is_empty() {
        return;
    }
    let mut weights = vec![0; function.len()];
    for cycle in flow.cycles(|_| false) {
        let total = cycle.iter().map(|&block| weight_of(function, block)).sum();
        cycle
            .iter()
            .for_each(|block| weights[block.index()] = total);
    }
    for edge in edges {
        gate_edge(function, edge, weights[edge.0.index()]);
    }
}

/// The optimiser may turn a loop so that its header lies within a region that does not poll. Such a
/// cycle gets a gate wherever it comes out of one.
pub fn gate_after_regions(function: &mut Function) {
    let change = |block: BlockId| function[block].code.last()?.no_poll_change();
    let ends = Vec::from_iter(
        function
            .ids()
            .filter(|&block| change(block).is_some_and(|it| it < 0)),
    );
    if ends.is_empty() {
        return;
    }
    let flow = Flow::new(function);
    let loops = Loops::new(&flow);
    let may_be_covered = |block: BlockId| !function[block].depth.always_polls();
    let has_covered_entry = flow
        .irreducible_edges()
        .iter()
        .any(|&(_, to)| may_be_covered(to));
    let needs_gate = |&block: &BlockId| {
        has_covered_entry
            || loops
                .around(block)
                .any(|id| may_be_covered(loops[id].header))
    };
    let edges = ends
        .into_iter()
        .filter(needs_gate)
        .flat_map(|from| function[from].end.successors().map(move |to| (from, to)));
    for edge in edges.collect::<Vec<_>>() {
        gate_edge(function, edge, super::gate::FIRST_FUEL / 4);
    }
}

/// Copying a loop can hide from the verifier why a later one is short. That one gets a gate too.
pub fn gate_unproved(function: &mut Function) {
    for edge in unproved_edges(function) {
        gate_edge(
            function,
            edge,
            weight_of(function, edge.0) + weight_of(function, edge.1),
        );
    }
}
