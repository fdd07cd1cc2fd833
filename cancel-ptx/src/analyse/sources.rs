//! What each register's value is computed from, leaving branches aside. Only speed rests on it.

use super::loops::Loops;
use super::weight::weight;
use crate::ir::{Function, Instruction, Operand, Reg};

/// What a load weighs on top if it has to wait for another.
const LATENCY: u64 = 64;
/// A load that all lanes make from one address, which is then mostly in L1.
const SHARED_BY_ALL: u64 = 3;

pub struct Sources {
    /// For each register, whether it comes from the thread's index.
    from_lane: Vec<bool>,
    /// For each register, whether it comes from a load that is repeated in a loop.
    from_load: Vec<bool>,
}

fn is_far_load(instruction: &Instruction) -> bool {
    let is_near = ["shared", "param", "const", "local"]
        .iter()
        .any(|space| instruction.has(space));
    matches!(instruction.name(), "ld" | "atom") && !is_near
}

impl Sources {
    pub fn new(function: &Function, loops: &Loops) -> Self {
        let mut readers = vec![Vec::new(); function.registers.len()];
        let (mut lanes, mut loads) = (Vec::new(), Vec::new());
        for block in function.ids() {
            for instruction in &function[block].code {
                instruction
                    .registers()
                    .for_each(|reg| readers[reg.index()].push(instruction));
                // What a function is passed, or gets back from a call, is not looked at.
                let is_passed = instruction.has("param")
                    && (!function.header.is_kernel || function.uses_call_param(instruction));
                let names_lane = instruction
                    .names()
                    .any(|it| it.starts_with("%tid") || it.starts_with("%lane"));
                if is_passed || names_lane || instruction.name() == "atom" {
                    lanes.extend(instruction.writes());
                }
                if is_far_load(instruction) && loops.innermost(block).is_some() {
                    loads.extend(instruction.writes());
                }
            }
        }
        let spread = |mut pending: Vec<Reg>| {
            let mut is_reached = vec![false; readers.len()];
            while let Some(reg) = pending.pop() {
                if !std::mem::replace(&mut is_reached[reg.index()], true) {
                    pending.extend(readers[reg.index()].iter().flat_map(|it| it.writes()));
                }
            }
            is_reached
        };
        Self {
            from_lane: spread(lanes),
            from_load: spread(loads),
        }
    }

    /// False for a register that was made since.
    pub fn differs_by_lane(&self, reg: Reg) -> bool {
        self.from_lane.get(reg.index()) == Some(&true)
    }

    /// The instruction's weight. That of a load depends on where its address comes from.
    pub fn weight(&self, instruction: &Instruction) -> u64 {
        let has = |source: &[bool]| {
            let mut address = instruction
                .address()
                .into_iter()
                .flat_map(Operand::registers);
            address.any(|reg| source[reg.index()])
        };
        match is_far_load(instruction) {
            true if has(&self.from_load) => weight(instruction) + LATENCY,
            true if !has(&self.from_lane) && instruction.name() == "ld" => SHARED_BY_ALL,
            _ => weight(instruction),
        }
    }
}
