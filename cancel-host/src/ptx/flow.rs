//! Proves that no barrier or collective runs after one of its threads may have been cut.
//!
//! It follows every path with the widest group of threads that is known to be whole. A branch at
//! which a thread may be on its way out breaks every group, for those who go on. A meeting of
//! cancel-device's makes one whole again.

use std::collections::HashMap;

use cancel_device::signature::mark::{BLOCK_WHOLE, BROKEN, GRID_WHOLE, WARP_WHOLE};

use super::graph::{Calls, Paths};
use super::instruction::{Collective, Op};
use super::parse::Module;
use crate::{Error, Result};

/// A function, and what was whole when it was called.
type Frame = (usize, u32);

/// What is known of a frame so far.
struct Visit {
    /// The least that is whole before each operation, and at the end.
    before: Vec<Option<u32>>,
    /// The places that it returns to.
    callers: Vec<(Frame, usize)>,
}

pub struct Flow<'a> {
    calls: &'a Calls<'a>,
    paths: Vec<Paths>,
}

impl<'a> Flow<'a> {
    pub fn new(calls: &'a Calls<'a>) -> Self {
        let functions = 0..calls.module.functions.len();
        let paths = functions.map(|function| calls.paths(function)).collect();
        Self { calls, paths }
    }

    pub fn check(&self, kernel: usize, name: &str) -> Result<()> {
        let module = self.calls.module;
        let mut visits = HashMap::new();
        let mut todo = vec![((kernel, GRID_WHOLE), 0, GRID_WHOLE)];
        while let Some((frame @ (function, _), at, mut whole)) = todo.pop() {
            let visit = self.visit(&mut visits, frame);
            if visit.before[at].is_some_and(|known| known <= whole) {
                continue;
            }
            visit.before[at] = Some(whole);
            let Some(op) = module.functions[function].ops.get(at) else {
                todo.extend(
                    visit
                        .callers
                        .iter()
                        .map(|&(caller, at)| (caller, at, whole)),
                );
                continue;
            };
            let callees = module.callees(op);
            match op {
                Op::Mark(BROKEN) => whole = BROKEN,
                Op::Mark(mark @ ..=GRID_WHOLE) => whole = whole.max(*mark),
                Op::Collective(collective) if whole < collective.needs => {
                    return Err(refusal(module, name, function, collective));
                }
                // A call through a pointer is a branch too.
                _ if callees.len() > 1 && callees.iter().any(|&at| self.calls.dooms(at)) => {
                    whole = BROKEN;
                }
                _ => {}
            }
            for &callee in callees {
                let called = self.visit(&mut visits, (callee, whole));
                called.callers.push((frame, at + 1));
                let on_return = called.before.last().copied().flatten();
                todo.extend(on_return.map(|whole| (frame, at + 1, whole)));
                todo.push(((callee, whole), 0, whole));
            }
            if callees.is_empty() {
                let paths = &self.paths[function];
                for &to in &paths.next[at] {
                    let loses = paths.may_lose_threads(at, to);
                    todo.push((frame, to, if loses { BROKEN } else { whole }));
                }
            }
        }
        Ok(())
    }

    fn visit<'v>(&self, visits: &'v mut HashMap<Frame, Visit>, frame: Frame) -> &'v mut Visit {
        visits.entry(frame).or_insert_with(|| Visit {
            before: vec![None; self.paths[frame.0].next.len()],
            callers: Vec::new(),
        })
    }
}

fn refusal(module: &Module, kernel: &str, function: usize, collective: &Collective) -> Error {
    let function = rustc_demangle::demangle(&module.functions[function].name);
    let source = collective
        .source
        .and_then(|(file, line)| Some(format!(" at {}:{line}", module.files.get(&file)?)));
    Error::HiddenCollective {
        kernel: kernel.into(),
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
