//! Proves that no barrier or collective runs after one of its threads may have been cut.
//!
//! It follows every path with the widest group of threads that is known to be whole. A branch at
//! which a thread may be on its way out breaks every group, for those who go on. A meeting of
//! cancel-device's makes one whole again.

use std::collections::HashMap;

use cancel_device::signature::mark::{BLOCK_WHOLE, BROKEN, GRID_WHOLE, WARP_WHOLE};

use super::parse::{Collective, Module, Op};
use crate::{Error, Result};

pub fn check(module: &Module, kernel: usize, name: &str) -> Result<()> {
    Flow {
        module,
        kernel: name,
        results: HashMap::new(),
    }
    .run(kernel, GRID_WHOLE)
    .map(drop)
}

struct Flow<'a> {
    module: &'a Module,
    kernel: &'a str,
    /// What holds when a function returns, by what held when it was called.
    results: HashMap<(usize, u32), u32>,
}

impl Flow<'_> {
    fn run(&mut self, function: usize, on_entry: u32) -> Result<u32> {
        if let Some(&result) = self.results.get(&(function, on_entry)) {
            return Ok(result);
        }
        // What a recursive call is taken to do.
        let recursive = if self.does(&[function], leaves) {
            BROKEN
        } else {
            on_entry
        };
        self.results.insert((function, on_entry), recursive);

        let nodes = &self.module.functions[function].nodes;
        let next = self.successors(function);
        let goes_on = self.reaching(function, &next, |op| meets(op) || matches!(op, Op::Return));
        let may_leave = self.reaching(function, &next, leaves);
        // One more place stands for the function's end.
        let mut before = vec![None; nodes.len() + 1];
        let mut todo = vec![(0, on_entry)];
        while let Some((at, mut whole)) = todo.pop() {
            if before[at].is_some_and(|known| known <= whole) {
                continue;
            }
            before[at] = Some(whole);
            let Some(node) = nodes.get(at) else { continue };
            match &node.op {
                Op::Mark(BROKEN) => whole = BROKEN,
                Op::Mark(mark @ ..=GRID_WHOLE) => whole = whole.max(*mark),
                Op::Collective(collective) if whole < collective.needs => {
                    return Err(self.refuse(function, collective));
                }
                Op::Call(target) => {
                    let on_call = whole;
                    let mut results = self
                        .module
                        .callees(target)
                        .iter()
                        .map(|&callee| self.run(callee, on_call));
                    let least = results.try_fold(None, |least: Option<u32>, result| {
                        result.map(|result| Some(least.map_or(result, |least| least.min(result))))
                    })?;
                    whole = least.unwrap_or(on_call).min(if node.predicated {
                        on_call
                    } else {
                        GRID_WHOLE
                    });
                }
                _ => {}
            }
            let is_doomed = |&to: &usize| may_leave[to] && !goes_on[to];
            if next[at].len() > 1 && next[at].iter().any(is_doomed) {
                whole = BROKEN;
            }
            todo.extend(next[at].iter().map(|&to| (to, whole)));
        }
        let result = before[nodes.len()].unwrap_or(BROKEN);
        self.results.insert((function, on_entry), result);
        Ok(result)
    }

    fn successors(&self, function: usize) -> Vec<Vec<usize>> {
        let nodes = &self.module.functions[function].nodes;
        // Copies of one piece of inline assembly repeat its labels.
        let mut labels = HashMap::<_, Vec<_>>::new();
        for (at, node) in nodes.iter().enumerate() {
            if let Op::Label(label) = &node.op {
                labels.entry(label).or_default().push(at);
            }
        }
        let never_returns = |target| {
            let returns = |&callee: &usize| {
                self.module.functions[callee]
                    .nodes
                    .iter()
                    .any(|node| matches!(node.op, Op::Return))
            };
            let callees = self.module.callees(target);
            !callees.is_empty() && !callees.iter().any(returns)
        };
        let successors = nodes.iter().enumerate().map(|(at, node)| {
            let mut next: Vec<_> = match &node.op {
                Op::Jump(targets) => targets
                    .iter()
                    .filter_map(|label| labels.get(label))
                    .flatten()
                    .copied()
                    .collect(),
                Op::Return => vec![nodes.len()],
                Op::Trap | Op::Leave => vec![],
                Op::Call(target) if never_returns(target) => vec![],
                _ => return vec![at + 1],
            };
            next.extend(node.predicated.then_some(at + 1));
            next
        });
        successors.collect()
    }

    /// For each place, whether it leads to an operation of this kind, here or in a callee.
    fn reaching(&self, function: usize, next: &[Vec<usize>], kind: fn(&Op) -> bool) -> Vec<bool> {
        let mut previous = vec![Vec::new(); next.len() + 1];
        for (from, next) in next.iter().enumerate() {
            next.iter().for_each(|&to| previous[to].push(from));
        }
        let nodes = self.module.functions[function].nodes.iter().enumerate();
        let sources = nodes.filter(|(_, node)| match &node.op {
            // A callee's return is not this function's.
            Op::Call(target) => self.does(self.module.callees(target), |op| {
                kind(op) && !matches!(op, Op::Return)
            }),
            op => kind(op),
        });
        let mut todo: Vec<_> = sources.map(|(at, _)| at).collect();
        let mut reaches = vec![false; previous.len()];
        while let Some(at) = todo.pop() {
            if !std::mem::replace(&mut reaches[at], true) {
                todo.extend(&previous[at]);
            }
        }
        reaches
    }

    /// Whether any of the functions, or any that they call, has an operation of this kind.
    fn does(&self, functions: &[usize], kind: impl Fn(&Op) -> bool) -> bool {
        let mut reachable = functions
            .iter()
            .flat_map(|&function| self.module.reachable_from(function));
        reachable.any(|at| {
            self.module.functions[at]
                .nodes
                .iter()
                .any(|node| kind(&node.op))
        })
    }

    fn refuse(&self, function: usize, collective: &Collective) -> Error {
        let function = rustc_demangle::demangle(&self.module.functions[function].name);
        let source = collective
            .source
            .and_then(|(file, line)| Some(format!(" at {}:{line}", self.module.files.get(&file)?)));
        Error::HiddenCollective {
            kernel: self.kernel.into(),
            instruction: collective.opcode.clone(),
            place: format!(
                "in `{function:#}` or a function inlined there{}",
                source.unwrap_or_default()
            ),
            fix: match collective.needs {
                WARP_WHOLE => {
                    "put `#[cancellable]` on the helper that holds it, or put `meet!(warp)` just before \
                     it or the call that leads to it (`meet!(lanes = mask)` if only some lanes take part)"
                }
                BLOCK_WHOLE => {
                    "put `#[cancellable]` on the helper that holds it, or put `meet!(block)` just before \
                     it or the call that leads to it"
                }
                _ => {
                    "use `#[cancellable(stop = between_launches)]`, and no `finish!` or `fail!` before it"
                }
            },
        }
    }
}

fn leaves(op: &Op) -> bool {
    matches!(op, Op::Leave)
}

fn meets(op: &Op) -> bool {
    matches!(op, Op::Collective(_) | Op::Mark(WARP_WHOLE..=GRID_WHOLE))
}
