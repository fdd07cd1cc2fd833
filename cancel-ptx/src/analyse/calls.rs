//! Which functions call which.

use petgraph::algo::kosaraju_scc;

use super::flow::{self, Flow};
use crate::ir::{BlockId, Effect, End, Function, Instruction, Operand, Reg, Unit};
use crate::program::{KERNEL, Program, Targets};

/// A call, and one function that it may reach.
#[derive(Clone, Copy)]
pub struct Site {
    pub block: BlockId,
    pub index: usize,
    pub callee: usize,
}

/// The calls of a function, in the order of its blocks.
pub fn sites(function: &Function, targets: &Targets) -> Vec<Site> {
    let flow = std::cell::LazyCell::new(|| Flow::new(function));
    let mut found = Vec::new();
    for block in function.ids() {
        for (index, instruction) in function[block].code.iter().enumerate() {
            let (Effect::Call, Some(call)) = (instruction.effect(), instruction.as_call()) else {
                continue;
            };
            let mut callees =
                Vec::from_iter(call.target.as_name().and_then(|it| targets.named(it)));
            if let Some(pointer) = call.target.as_reg() {
                let excluded = excluded(function, &flow, pointer, block, index);
                let candidates = targets.candidates(function, instruction).iter();
                callees.extend(
                    candidates
                        .filter(|(name, _)| !excluded.contains(&**name))
                        .map(|(_, it)| it),
                );
            }
            found.extend(callees.into_iter().map(|callee| Site {
                block,
                index,
                callee,
            }));
        }
    }
    found
}

/// The functions that the pointer was just compared with, and found to differ from.
fn excluded<'f>(
    function: &'f Function,
    flow: &Flow,
    pointer: Reg,
    mut block: BlockId,
    index: usize,
) -> rustc_hash::FxHashSet<&'f str> {
    let keeps_pointer = |code: &[Instruction]| {
        code.iter()
            .flat_map(Instruction::writes)
            .all(|it| it != pointer)
    };
    let mut names = rustc_hash::FxHashSet::default();
    let mut passed = &function[block].code[..index];
    while let (true, &[from]) = (keeps_pointer(passed), flow.predecessors(block)) {
        passed = &function[from].code;
        match (&function[from].end, passed) {
            (
                &End::Branch {
                    predicate, if_true, ..
                },
                [.., address, test],
            ) if if_true != block => {
                let ("mov.u64", [held, Operand::Name(name)]) =
                    (&*address.opcode, &address.operands[..])
                else {
                    break;
                };
                let compares = [predicate.into(), pointer.into(), held.clone()];
                let is_guarded = address.guard.or(test.guard).is_some();
                if &*test.opcode != "setp.eq.u64" || test.operands != compares || is_guarded {
                    break;
                }
                names.insert(&**name);
            }
            (End::Jump(_), _) => {}
            _ => break,
        }
        block = from;
    }
    names
}

/// Of the functions that the kernel can reach. The others have no sites, and are in no group.
pub struct Calls {
    /// For each function.
    pub sites: Vec<Vec<Site>>,
    /// Functions that can call each other are a group. Callees come before their callers.
    groups: Vec<Vec<usize>>,
    pub is_recursive: Vec<bool>,
}

impl Calls {
    pub fn new(program: &Program) -> Self {
        let count = program.functions.len();
        let (mut all, mut is_reached) = (vec![Vec::new(); count], vec![false; count]);
        let mut pending = vec![KERNEL];
        while let Some(at) = pending.pop() {
            if !std::mem::replace(&mut is_reached[at], true) {
                all[at] = sites(&program.functions[at], &program.targets);
                pending.extend(all[at].iter().map(|site| site.callee));
            }
        }
        let edges = all
            .iter()
            .enumerate()
            .flat_map(|(at, sites)| sites.iter().map(move |it| (at, it.callee)));
        let graph = flow::graph(count, edges);
        let mut is_recursive = vec![false; count];
        for node in flow::cycles(&graph).flatten() {
            is_recursive[node.index()] = true;
        }
        let groups = kosaraju_scc(&graph)
            .into_iter()
            .map(|nodes| Vec::from_iter(nodes.iter().map(|it| it.index())));
        Self {
            sites: all,
            groups: groups.filter(|group| is_reached[group[0]]).collect(),
            is_recursive,
        }
    }

    /// The functions that the kernel can reach, with callees before their callers.
    pub fn reached(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.groups.iter().flatten().copied()
    }

    /// For each function, the greatest of `own` for itself and for all that it can call.
    pub fn greatest<T: Copy + Default + Ord>(&self, mut own: impl FnMut(usize) -> T) -> Vec<T> {
        let mut all = vec![T::default(); self.sites.len()];
        for group in &self.groups {
            let callees = group
                .iter()
                .flat_map(|&at| &self.sites[at])
                .map(|site| all[site.callee]);
            let greatest = callees
                .chain(group.iter().map(|&at| own(at)))
                .max()
                .unwrap_or_default();
            group.iter().for_each(|&at| all[at] = greatest);
        }
        all
    }

    /// For each function, whether it or one that it can call has such an instruction.
    pub fn any(&self, program: &Program, wanted: impl Fn(&Instruction) -> bool) -> Vec<bool> {
        self.greatest(|at| program.functions[at].instructions().any(&wanted))
    }

    /// For each function, the largest unit whose threads may meet while it runs.
    pub fn meetings(&self, program: &Program) -> Vec<Option<Unit>> {
        self.greatest(|at| {
            program.functions[at]
                .instructions()
                .filter_map(Instruction::meets)
                .max()
        })
    }
}

/// For each of so many blocks, the greatest entry of `of_callee` among its calls.
pub fn per_block<T: Copy + Default + Ord>(
    blocks: usize,
    sites: &[Site],
    of_callee: &[T],
) -> Vec<T> {
    let mut all = vec![T::default(); blocks];
    for site in sites {
        all[site.block.index()] = all[site.block.index()].max(of_callee[site.callee]);
    }
    all
}
