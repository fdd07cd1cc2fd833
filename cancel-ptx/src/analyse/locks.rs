//! Spin locks, within which a thread must not be cut.
//!
//! A lock is a loop that retries an `atom.cas` or `atom.exch` on one address, and on whose success
//! every path writes that address again. An insertion into a hash table is none, since its address
//! changes. Nor is an atomic update, since it compares with what it last read.

use rustc_hash::FxHashMap;

use super::flow::Flow;
use super::loops::Loops;
use super::ranges::Edge;
use super::values::{Node, Point, Value, Values};
use crate::ir::{BlockId, End, Function, Instruction, Mark};

/// The code that runs with a lock held.
pub struct Section {
    pub entries: Vec<Edge>,
    /// Just before the instructions that release the lock.
    pub releases: Vec<Point>,
}

fn may_acquire(instruction: &Instruction) -> bool {
    instruction.name() == "atom" && (instruction.has("cas") || instruction.has("exch"))
}

pub fn sections(function: &Function) -> Vec<Section> {
    if !function.instructions().any(may_acquire) {
        return Vec::new();
    }
    let flow = Flow::new(function);
    let (loops, mut values) = (Loops::new(&flow), Values::new(function, &flow));
    values.ignores_state_spaces = true;
    let mut found = Vec::new();
    for block in function.ids() {
        for index in
            (0..function[block].code.len()).filter(|&at| may_acquire(&function[block].code[at]))
        {
            found.extend(section(&mut values, &loops, Point { block, index }));
        }
    }
    found
}

fn section(values: &mut Values, loops: &Loops, attempt: Point) -> Option<Section> {
    let (function, retries) = (values.function, loops.innermost(attempt.block)?);
    let instruction = &function[attempt.block].code[attempt.index];
    let address = values.address(attempt)?;
    let expected = instruction
        .operands
        .get(2)?
        .as_reg()
        .map(|reg| values.read(reg, attempt));
    if [address]
        .iter()
        .chain(&expected)
        .any(|&value| loops.contains(retries, values.block(value)))
    {
        return None;
    }
    loops[retries].blocks.iter().find_map(|&block| {
        let predicate = values.read_at_end(function[block].end.chooser()?, block);
        let mut ways = function[block].end.successors();
        comes_from(values, predicate, attempt, 8)
            .then(|| ways.find_map(|first| held_from(values, first, address, attempt.block)))?
    })
}

/// Whether the value is computed, in a few steps, from the result of the instruction.
fn comes_from(values: &Values, value: Value, instruction: Point, steps: u32) -> bool {
    let parts = match values.node(value) {
        Node::Unknown(at, _) => return *at == instruction,
        Node::Operation(_, operands) => operands.clone(),
        Node::Sum(sum) => sum.terms.iter().map(|&(term, _)| term).collect(),
        Node::Input(..) | Node::Merge(..) => return false,
    };
    steps > 0
        && parts
            .into_iter()
            .any(|part| comes_from(values, part, instruction, steps - 1))
}

/// The section that starts at `first`, if every path from there releases `address` before it returns
/// or makes another `attempt`.
fn held_from(
    values: &mut Values,
    first: BlockId,
    address: Value,
    attempt: BlockId,
) -> Option<Section> {
    let function = values.function;
    // Each block of the section, and the release in it.
    let mut blocks = FxHashMap::<BlockId, Option<Point>>::default();
    let mut pending = vec![first];
    while let Some(block) = pending.pop() {
        if block == attempt {
            return None;
        }
        if blocks.contains_key(&block) {
            continue;
        }
        let code = &function[block].code;
        let release = (0..code.len())
            .map(|index| Point { block, index })
            .find(|&at| {
                let writes = matches!(code[at.index].name(), "st" | "atom" | "red");
                writes && code[at.index].guard.is_none() && values.address(at) == Some(address)
            });
        blocks.insert(block, release);
        let is_verdict = code.last().and_then(Instruction::as_mark) == Some(Mark::Leave);
        match (release, &function[block].end) {
            (Some(_), _) => {}
            (None, End::Return | End::Exit) if !is_verdict => return None,
            (None, end) => pending.extend(end.successors()),
        }
    }
    let mut section = Section {
        entries: Vec::new(),
        releases: blocks.values().flatten().copied().collect(),
    };
    for &to in blocks.keys() {
        let outside = values
            .flow
            .predecessors(to)
            .iter()
            .filter(|from| blocks.get(from) != Some(&None));
        section.entries.extend(outside.map(|&from| (from, to)));
    }
    (!section.releases.is_empty()).then_some(section)
}
