//! Changes to a function's control flow that keep its meaning, and help placement or ptxas.

use rustc_hash::FxHashSet;

use crate::analyse::flow::Flow;
use crate::analyse::loops::Loops;
use crate::ir::{BlockId, Builder, End, Function};

/// No more instructions than this are copied for one purpose.
const MOST_COPIED: usize = 600;

fn instructions(function: &Function, blocks: &[BlockId]) -> usize {
    blocks
        .iter()
        .map(|&block| 1 + function[block].code.len())
        .sum()
}

/// Leaves a small cycle one way in. The others lead through a copy of it to that one.
pub fn keep_one_entry(function: &mut Function) {
    let flow = Flow::new(function);
    if flow.irreducible_edges().is_empty() {
        return;
    }
    for mut cycle in flow.cycles(|_| false) {
        let members = FxHashSet::from_iter(cycle.iter().copied());
        cycle.sort_by_key(|&block| flow.rank(block));
        let others = &cycle[1..];
        let ways_in = others
            .iter()
            .flat_map(|&to| flow.predecessors(to).iter().map(move |&from| (from, to)));
        let ways_in = Vec::from_iter(ways_in.filter(|(from, _)| !members.contains(from)));
        if !ways_in.is_empty() && instructions(function, others) <= MOST_COPIED {
            let copies = function.copy_blocks(others, ways_in[0].0);
            for (from, to) in ways_in {
                function[from].end.redirect(to, copies[&to]);
            }
        }
    }
    function.remove_unreachable();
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

/// Gives each copy of a failed bounds check a trap of its own. ptxas would make lanes wait for each
/// other at a shared one, which costs instructions at every check.
pub fn separate_traps(function: &mut Function) {
    let flow = Flow::new(function);
    for trap in function.ids() {
        if function[trap].end == End::Trap && instructions(function, &[trap]) <= 16 {
            for &from in flow.predecessors(trap).iter().skip(1) {
                let copy = function.copy_blocks(&[trap], trap)[&trap];
                function[from].end.redirect(trap, copy);
            }
        }
    }
    function.remove_unreachable();
}
