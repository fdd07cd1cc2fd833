//! Where each operation leads, within its function and through calls.

use std::collections::BTreeSet;

use cancel_device::signature::mark::{GRID_WHOLE, WARP_WHOLE};

use super::instruction::Op;
use super::parse::Module;

/// For each place, the places that an edge leads to.
type Edges = Vec<Vec<usize>>;

/// What a function, or one that it calls, may do.
pub struct Calls<'a> {
    pub module: &'a Module,
    callees: Edges,
    returns: Vec<bool>,
    leaves: Vec<bool>,
    meets: Vec<bool>,
}

/// The paths through one function. One place after its last operation stands for its end.
pub struct Paths {
    pub next: Edges,
    /// Whether a thread at this place may be cut, and cannot get to the end.
    doomed: Vec<bool>,
    next_meeting: Vec<Nearest>,
    /// The same for places that lead to each other.
    cycle: Vec<Option<usize>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Nearest {
    None,
    One(usize),
    Several,
}

impl<'a> Calls<'a> {
    pub fn new(module: &'a Module) -> Self {
        let functions = || module.functions.iter();
        let callees: Edges = functions()
            .map(|function| {
                let callees = function.ops.iter().flat_map(|op| module.callees(op));
                Vec::from_iter(callees.copied().collect::<BTreeSet<_>>())
            })
            .collect();
        let callers = reversed(&callees);
        let doing = |kind: fn(&Op) -> bool| {
            let sources =
                (0..callers.len()).filter(|&at| module.functions[at].ops.iter().any(kind));
            reached(&callers, sources)
        };
        let mut calls = Self {
            module,
            returns: vec![false; callees.len()],
            leaves: doing(leaves),
            meets: doing(meets),
            callees,
        };
        let mut unsure = BTreeSet::from_iter(0..callers.len());
        while !unsure.is_empty() {
            for function in std::mem::take(&mut unsure) {
                if !calls.returns[function]
                    && reached(&calls.next(function), [0]).ends_with(&[true])
                {
                    calls.returns[function] = true;
                    unsure.extend(&callers[function]);
                }
            }
        }
        calls
    }

    /// The operations of the function, and of all that it may call.
    pub fn ops_from(&self, function: usize) -> impl Iterator<Item = &'a Op> {
        let functions = self
            .module
            .functions
            .iter()
            .zip(reached(&self.callees, [function]));
        functions
            .filter(|&(_, is_called)| is_called)
            .flat_map(|(function, _)| &function.ops)
    }

    /// Whether a thread that calls it may be cut, and never comes back.
    pub fn dooms(&self, function: usize) -> bool {
        self.leaves[function] && !self.returns[function]
    }

    fn next(&self, function: usize) -> Edges {
        let ops = &self.module.functions[function].ops;
        let next = ops.iter().enumerate().map(|(at, op)| {
            let callees = self.module.callees(op);
            match op {
                Op::Jump(places) => places.clone(),
                Op::Return => vec![ops.len()],
                Op::Halt | Op::Leave => vec![],
                _ if callees.is_empty() || callees.iter().any(|&at| self.returns[at]) => {
                    vec![at + 1]
                }
                _ => vec![],
            }
        });
        next.chain([vec![]]).collect()
    }

    pub fn paths(&self, function: usize) -> Paths {
        let ops = &self.module.functions[function].ops;
        let next = self.next(function);
        let previous = reversed(&next);
        let places = |kind: fn(&Op) -> bool, in_callee: &[bool]| {
            let calls = |op| self.module.callees(op).iter().any(|&at| in_callee[at]);
            Vec::from_iter((0..ops.len()).filter(|&at| kind(&ops[at]) || calls(&ops[at])))
        };
        let may_leave = reached(&previous, places(leaves, &self.leaves));
        let may_end = reached(&previous, [ops.len()]);
        let doomed = may_leave
            .into_iter()
            .zip(may_end)
            .map(|(leaves, ends)| leaves && !ends);
        Paths {
            doomed: doomed.collect(),
            next_meeting: nearest(&previous, &places(meets, &self.meets)),
            cycle: first_source(&previous, postorder(&next).into_iter().rev()),
            next,
        }
    }
}

impl Paths {
    /// Whether threads that go from `branch` to `place` may come to a meeting without others, which
    /// went another way to be cut.
    pub fn may_lose_threads(&self, branch: usize, place: usize) -> bool {
        self.next[branch].iter().any(|&other| {
            let meeting = self.next_meeting[other];
            let rejoins = matches!(meeting, Nearest::One(_)) && meeting == self.next_meeting[place];
            let comes_back = self.cycle[other] == self.cycle[branch];
            other != place && self.doomed[other] && !rejoins && !comes_back
        })
    }
}

fn leaves(op: &Op) -> bool {
    matches!(op, Op::Leave)
}

fn meets(op: &Op) -> bool {
    matches!(op, Op::Collective(_) | Op::Mark(WARP_WHOLE..=GRID_WHOLE))
}

fn reversed(edges: &Edges) -> Edges {
    let mut reversed = vec![Vec::new(); edges.len()];
    for (from, places) in edges.iter().enumerate() {
        places.iter().for_each(|&to| reversed[to].push(from));
    }
    reversed
}

/// For each place, the first of the sources that leads to it.
fn first_source(edges: &Edges, sources: impl IntoIterator<Item = usize>) -> Vec<Option<usize>> {
    let mut first = vec![None; edges.len()];
    for source in sources {
        let mut todo = vec![source];
        while let Some(at) = todo.pop() {
            if first[at].is_none() {
                first[at] = Some(source);
                todo.extend(&edges[at]);
            }
        }
    }
    first
}

fn reached(edges: &Edges, sources: impl IntoIterator<Item = usize>) -> Vec<bool> {
    first_source(edges, sources)
        .iter()
        .map(Option::is_some)
        .collect()
}

/// For each place, the sources that lead to it without passing another. They must be in order.
fn nearest(edges: &Edges, sources: &[usize]) -> Vec<Nearest> {
    let mut nearest = vec![Nearest::None; edges.len()];
    let mut todo = Vec::from_iter(sources.iter().map(|&at| (at, Nearest::One(at))));
    while let Some((at, found)) = todo.pop() {
        nearest[at] = match nearest[at] {
            known if known == found || known == Nearest::Several => continue,
            Nearest::None => found,
            _ => Nearest::Several,
        };
        let onward = edges[at]
            .iter()
            .filter(|to| sources.binary_search(to).is_err());
        todo.extend(onward.map(|&to| (to, nearest[at])));
    }
    nearest
}

/// All places, as a depth-first search is done with them.
fn postorder(edges: &Edges) -> Vec<usize> {
    let (mut order, mut seen) = (Vec::new(), vec![false; edges.len()]);
    let mut todo = Vec::from_iter((0..edges.len()).map(|at| (at, false)));
    while let Some((at, is_done)) = todo.pop() {
        if is_done {
            order.push(at);
        } else if !std::mem::replace(&mut seen[at], true) {
            todo.push((at, true));
            todo.extend(edges[at].iter().map(|&to| (to, false)));
        }
    }
    order
}
