//! Gives each of a kernel's few calls of a routine a copy of its own.
//!
//! A function with one call site reads the kernel's parameters itself. With several, ptxas passes them in
//! registers, and loads those ahead of the hot loop: a dozen registers that the loop cannot have.

use std::collections::BTreeMap;

use crate::ir::{Function, Instruction, Operand};

/// More copies of one routine would take too long to compile.
const MOST_COPIES: usize = 4;

pub fn separate(kernel: &mut Function) {
    let mut sites = BTreeMap::new();
    for routine in kernel.instructions().filter_map(Instruction::routine) {
        *sites.entry(routine).or_insert(0) += 1;
    }
    sites.retain(|_, &mut count| count <= MOST_COPIES);
    for block in kernel.ids() {
        for call in &mut kernel[block].code {
            if let Some(routine) = call.routine()
                && let Some(left) = sites.get_mut(&routine)
            {
                call.operands[1] = Operand::Name(routine.symbol_of_copy(*left).into());
                *left -= 1;
            }
        }
    }
}
