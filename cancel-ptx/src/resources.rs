//! The memory that a kernel has of its own, and what stopping adds to it.

use cancel_device::control::BELLS;

use crate::analyse::calls::Calls;
use crate::ir::{Instruction, Routine, Variable, room_for};
use crate::parse::{Declaration, Module};
use crate::passes::Room;
use crate::program::{KERNEL, Program};
use crate::slow_path::{BLOCK_WORDS, POLLED_AT};

const CONSTANT_BYTES: u64 = 64 << 10;
const STATIC_SHARED_BYTES: u64 = 48 << 10;
/// A recursive function's frame takes at least this, beside its variables.
const SMALLEST_FRAME: u64 = 8;
/// Gates have been seen to add up to 40 bytes to the smallest frames, and 72 to large ones.
const MOST_ADDED_TO_FRAME: u64 = 144;
const MOST_ADDED_PERCENT: u64 = 600;

pub fn has_room_for_bells(module: &Module) -> bool {
    module.constant_bytes() <= CONSTANT_BYTES - 4 * BELLS as u64
}

/// The module's variables that the program names, in their order.
pub fn named_variables<'m>(module: &'m Module, program: &Program) -> Vec<&'m Declaration> {
    let names = program
        .functions
        .iter()
        .flat_map(|it| it.instructions().flat_map(Instruction::names));
    let mut found = Vec::from_iter(names.filter_map(|name| module.variables.get(name)));
    found.sort_by_key(|it| (it.span.start, &it.variable.name));
    found.dedup_by_key(|it| it.variable.name.clone());
    found
}

fn shared_variables<'a>(
    module: &'a Module,
    program: &'a Program,
) -> impl Iterator<Item = &'a Variable> {
    let of_module = named_variables(module, program)
        .into_iter()
        .filter(|it| !it.is_extern);
    let own = program.functions.iter().flat_map(|it| &it.variables);
    own.chain(of_module.map(|it| &it.variable))
        .filter(|it| it.is_in(".shared"))
}

pub fn room(module: &Module, program: &Program, for_constant_bells: bool) -> Room {
    Room {
        shared_bytes: STATIC_SHARED_BYTES
            .saturating_sub(room_for(shared_variables(module, program))),
        for_constant_bells,
    }
}

/// Of a finished kernel.
pub fn added_shared_bytes(module: &Module, program: &Program, calls: &Calls) -> u32 {
    let words = shared_variables(module, program).filter(|it| it.name.starts_with(BLOCK_WORDS));
    let polls_by_block = calls.any(program, |it| {
        it.routine().is_some_and(Routine::is_for_block)
    });
    (room_for(words) + u64::from(polls_by_block[KERNEL]) * POLLED_AT.1) as u32
}

/// How many percent of its stack a finished kernel's recursion may need on top.
pub fn added_stack_percent(program: &Program, calls: &Calls) -> u32 {
    let recursive = calls.reached().filter(|&at| calls.is_recursive[at]);
    let variables = recursive.map(|at| {
        room_for(
            program.functions[at]
                .variables
                .iter()
                .filter(|it| it.is_in(".local")),
        )
    });
    variables.min().map_or(0, |bytes| {
        let percent = (100 * MOST_ADDED_TO_FRAME).div_ceil(bytes.saturating_add(SMALLEST_FRAME));
        percent.min(MOST_ADDED_PERCENT) as u32
    })
}
