//! A cancel ends the kernel: every cycle that may poll either passes a poll or is bounded.

use super::polls::Polls;
use crate::Cause;
use crate::analyse::calls::Calls;
use crate::analyse::count::counters;
use crate::analyse::flow::{self, Flow};
use crate::analyse::loops::{LoopId, Loops};
use crate::analyse::ranges::{Edge, Ranges};
use crate::analyse::values::Values;
use crate::ir::{BlockId, Function};
use crate::location::Finding;
use crate::program::Program;

/// A loop that may go round more often than this between two polls is not bounded.
pub const MOST_TRIPS: u64 = 1 << 17;

pub fn check(program: &Program, calls: &Calls) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut unpolled_calls = Vec::new();
    for at in calls.reached() {
        let function = &program.functions[at];
        let unproved = |what, source| Finding::new(Cause::Unproved(what), function, source);
        let edges = unproved_edges(function).into_iter();
        findings.extend(
            edges.map(|(from, _)| {
                unproved("this loop polls or is short", function[from].end_source)
            }),
        );
        let polls = Polls::new(function, &Flow::new(function));
        if polls.can_be_put_off(function, calls.is_recursive[at]) {
            findings.push(unproved("nothing but a poll moves the next one", None));
        }
        let mut is_before_poll = vec![false; function.len()];
        flow::reach(&mut is_before_poll, [BlockId::ENTRY], |block| {
            let goes_on = !polls.across_calls[block.index()];
            function[block].end.successors().filter(move |_| goes_on)
        });
        let sites = calls.sites[at]
            .iter()
            .filter(|site| is_before_poll[site.block.index()]);
        let sites = sites.filter(|site| !function[site.block].depth.never_polls());
        unpolled_calls.extend(sites.map(|site| (at, site.callee)));
    }
    for recursion in flow::cycles(&flow::graph(program.functions.len(), unpolled_calls)) {
        let function = &program.functions[recursion[0].index()];
        findings.push(Finding::new(
            Cause::Unproved("this recursion polls"),
            function,
            None,
        ));
    }
    findings
}

/// The latches that a thread can get to from the loop's header without passing a poll.
pub fn unpolled_latches(
    function: &Function,
    loops: &Loops,
    id: LoopId,
    polls: &[bool],
) -> Vec<BlockId> {
    let is_unpolled = |block: &BlockId| loops.contains(id, *block) && !polls[block.index()];
    let next = |block: BlockId| function[block].end.successors().filter(is_unpolled);
    let mut reached = flow::reachable(Some(loops[id].header).filter(is_unpolled), next);
    reached.retain(|block| loops[id].latches.contains(block));
    reached
}

/// The edges that close a cycle which may poll, does not, and has no known bound.
pub fn unproved_edges(function: &Function) -> Vec<Edge> {
    let flow = Flow::new(function);
    let (loops, polls) = (Loops::new(&flow), Polls::new(function, &flow).in_loops);
    let may_poll = |block: &BlockId| !function[*block].depth.never_polls();
    let mut unproved = Vec::new();

    let irreducible = flow.irreducible_edges();
    if !irreducible.is_empty() {
        let mut component_of = vec![None; function.len()];
        for (number, cycle) in flow.cycles(|block| polls[block.index()]).iter().enumerate() {
            if cycle.iter().any(may_poll) {
                cycle
                    .iter()
                    .for_each(|block| component_of[block.index()] = Some(number));
            }
        }
        let component = |block: BlockId| component_of[block.index()];
        unproved.extend(
            irreducible.into_iter().filter(|&(from, to)| {
                component(from).is_some() && component(from) == component(to)
            }),
        );
    }

    let mut analyses = None;
    for id in loops
        .ids()
        .filter(|&id| loops.all_blocks(id).iter().any(may_poll))
    {
        let (header, latches) = (
            loops[id].header,
            unpolled_latches(function, &loops, id, &polls),
        );
        if latches.is_empty() {
            continue;
        }
        let (values, ranges) = analyses.get_or_insert_with(|| {
            let mut values = Values::new(function, &flow);
            let ranges = Ranges::new(&mut values);
            (values, ranges)
        });
        // A way round that polls starts the count afresh, as the way in does.
        let entries = flow
            .predecessors(header)
            .iter()
            .filter(|from| !latches.contains(from));
        let is_bounded = counters(values, ranges, (&loops, id), &latches)
            .iter()
            .any(|counter| {
                entries.clone().all(|&from| {
                    let start = values.read_at_end(counter.reg, from);
                    let trips = counter.trips(values, ranges, start, (from, header));
                    ranges.on(values, trips.most, (from, header)).most < MOST_TRIPS
                })
            });
        if !is_bounded {
            unproved.extend(latches.into_iter().map(|latch| (latch, header)));
        }
    }
    unproved
}
