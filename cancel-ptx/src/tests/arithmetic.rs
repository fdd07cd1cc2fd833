//! What PTX's integer instructions compute, written from its manual for the evaluator.

use crate::ir::{Instruction, type_bits};

/// An integer type.
#[derive(Clone, Copy)]
pub struct Type {
    pub bits: u32,
    is_signed: bool,
}

impl Type {
    /// The one that the opcode has in this place, counted from its end.
    pub fn of(instruction: &Instruction, place: usize) -> Self {
        let name = instruction.modifiers().nth_back(place).unwrap();
        Self {
            bits: type_bits(name),
            is_signed: name.starts_with('s'),
        }
    }

    /// The number that the lowest bits stand for.
    pub fn number(self, bits: u64) -> i128 {
        let spare = 128 - self.bits;
        match self.is_signed {
            true => i128::from(bits) << spare >> spare,
            false => (u128::from(bits) << spare >> spare) as i128,
        }
    }
}

/// The result, which may have more bits than its register.
pub fn compute(instruction: &Instruction, sources: &[u64]) -> u64 {
    let ty = Type::of(instruction, 0);
    let number = |at: usize| ty.number(sources[at]);
    let product = || match instruction.has("hi") {
        true => number(0).wrapping_mul(number(1)) >> ty.bits,
        false => number(0).wrapping_mul(number(1)),
    };
    let shift = || (sources[1] as u32).min(ty.bits);
    let result = match instruction.name() {
        "mov" | "cvta" => number(0),
        "cvt" => Type::of(instruction, 1).number(number(0) as u64),
        "add" => number(0) + number(1),
        "sub" => number(0) - number(1),
        "neg" => -number(0),
        "mul" => product(),
        "mad" => product().wrapping_add(sources[2].into()),
        "div" => number(0) / number(1),
        "rem" => number(0) % number(1),
        "min" => number(0).min(number(1)),
        "max" => number(0).max(number(1)),
        "and" => number(0) & number(1),
        "or" => number(0) | number(1),
        "xor" => number(0) ^ number(1),
        "not" => !number(0),
        "shl" => number(0) << shift(),
        "shr" => number(0) >> shift(),
        "selp" => number(if sources[2] == 1 { 0 } else { 1 }),
        "setp" => {
            let order = number(0).cmp(&number(1));
            let holds = match instruction.modifiers().next().unwrap() {
                "eq" => order.is_eq(),
                "ne" => order.is_ne(),
                "lt" | "lo" => order.is_lt(),
                "le" | "ls" => order.is_le(),
                "gt" | "hi" => order.is_gt(),
                "ge" | "hs" => order.is_ge(),
                other => panic!("the evaluator has no comparison `{other}`"),
            };
            i128::from(match sources.get(2) {
                Some(&other) if instruction.has("or") => holds || other == 1,
                Some(&other) => holds && other == 1,
                None => holds,
            })
        }
        _ => panic!("the evaluator has no `{}`", instruction.opcode),
    };
    result as u64
}
