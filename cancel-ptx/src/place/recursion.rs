//! Gates for recursion.
//!
//! They stand before the recursive calls, and not at the function's entry. The leaves, which are most of
//! the calls, then pass none. And at the entry, ptxas has cleared the convergence barriers at which lanes of
//! outer calls wait: a branch there that parts the warp lets those run ahead for good.

use crate::analyse::calls::Calls;
use crate::analyse::flow::Flow;
use crate::analyse::weight::weight;
use crate::ir::{BlockId, Function, Operand, Text};
use crate::program::Program;

use super::loops::SHORT_RUN;

/// A light recursion has a gate at only one in so many depths.
const MOST_DEPTHS: u32 = 4;

/// Returns how many functions it has added to the program.
pub fn gate(program: &mut Program, calls: &Calls) -> usize {
    let before = program.functions.len();
    for at in calls.reached().filter(|&at| calls.is_recursive[at]) {
        let sites = calls.sites[at]
            .iter()
            .filter(|it| calls.is_recursive[it.callee]);
        let blocks = Vec::from_iter(sites.map(|site| site.block));
        add_ungated_depths(program, calls, at);
        gate_before(&mut program.functions[at], &blocks);
    }
    program.functions.len() - before
}

fn gate_before(function: &mut Function, blocks: &[BlockId]) {
    let flow = Flow::new(function);
    let mut is_gated = vec![false; function.len()];
    blocks
        .iter()
        .for_each(|block| is_gated[block.index()] = true);
    let mut follows_gate = vec![false; function.len()];
    for &block in &flow.order {
        let (depth, at) = (function[block].depth, block.index());
        follows_gate[at] = flow
            .dominator(block)
            .is_some_and(|it| follows_gate[it.index()]);
        if is_gated[at] && !follows_gate[at] && !depth.never_polls() {
            function.insert(block, 0, |builder| builder.gate(None));
            follows_gate[at] = depth.always_polls();
        }
    }
    function.remove_unreachable();
}

/// Lets a light function that has no loop and calls only itself do so through a chain of copies.
fn add_ungated_depths(program: &mut Program, calls: &Calls, at: usize) {
    let (function, sites) = (&program.functions[at], &calls.sites[at]);
    let is_direct =
        |block: BlockId, index: usize| function[block].code[index].operands[1].as_name().is_some();
    if !sites
        .iter()
        .all(|it| it.callee == at && is_direct(it.block, it.index))
        || !Flow::new(function).cycles(|_| false).is_empty()
    {
        return;
    }
    let own: u64 = function.instructions().map(weight).sum();
    let ungated_weight = |depths: u32| {
        (sites.len() as u64)
            .saturating_pow(depths)
            .saturating_mul(own)
    };
    let depths = (2..=MOST_DEPTHS).take_while(|&it| ungated_weight(it) <= SHORT_RUN);
    let mut callee = function.header.name.clone();
    let redirect = |function: &mut Function, callee: Text| {
        for site in sites {
            function[site.block].code[site.index].operands[1] = Operand::Name(callee.clone());
        }
    };
    for depth in depths {
        let mut copy = program.functions[at].clone();
        copy.header.name = format!("{}${depth}", copy.header.name).into();
        let name = copy.header.name.clone();
        redirect(&mut copy, std::mem::replace(&mut callee, name));
        program.add(copy);
    }
    redirect(&mut program.functions[at], callee);
}
