//! How long code takes, in about the time that a simple instruction does. Only speed rests on it.

use crate::ir::{Effect, Instruction, Operand};

/// A load from global memory, which may be anything from a hit in L1 to a miss in L2.
const LOAD: u64 = 16;
const ATOMIC: u64 = 192;
/// A call, without what the callee does.
const CALL: u64 = 8;

pub fn weight(instruction: &Instruction) -> u64 {
    let ty = instruction.modifiers().next_back().unwrap_or_default();
    let is_wide = ty.ends_with("64");
    let by_constant = matches!(instruction.operands.last(), Some(Operand::Int(_)));
    let is_near = ["shared", "param", "const"]
        .iter()
        .any(|space| instruction.has(space));
    match (instruction.effect(), instruction.name()) {
        (Effect::Mark(_), _) | (_, "mov" | "cvta") => 0,
        _ if instruction.is_pragma() => 0,
        (Effect::Call, _) => CALL,
        (Effect::Barrier(_), _) => 8,
        (_, "mma" | "wmma") => 16,
        (Effect::Collective(_), _) => 4,
        (_, "ld" | "st") if instruction.has("param") => 0,
        (_, "ld" | "st") if is_near || instruction.has("local") => 3,
        (_, "ld" | "ldu" | "st" | "cp" | "tex" | "tld4" | "suld" | "sust") => LOAD,
        (_, "atom" | "red") if is_near => LOAD,
        (_, "atom" | "red" | "fence" | "membar" | "nanosleep") => ATOMIC,
        (_, "div" | "rem") if by_constant => 6,
        (_, "div" | "rem" | "sqrt" | "rcp") if instruction.has("approx") => 4,
        (_, "div" | "rem" | "sqrt" | "rcp") => {
            if is_wide {
                64
            } else {
                16
            }
        }
        (_, "sin" | "cos" | "ex2" | "lg2" | "rsqrt" | "tanh") => 4,
        (_, "mul" | "mad") if is_wide => 4,
        _ => 1 + u64::from(is_wide),
    }
}

/// About how many machine instructions it becomes.
pub fn size(instruction: &Instruction) -> u64 {
    match instruction.name() {
        "div" | "rem" | "sqrt" | "rcp" | "mul" | "mad" | "call" => weight(instruction).min(16),
        _ => weight(instruction).min(1),
    }
}
