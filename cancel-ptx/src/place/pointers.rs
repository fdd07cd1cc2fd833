//! Calls through pointers.
//!
//! A function that polls is copied, and the copy takes more parameters. A pointer still names the
//! original, which plain kernels share. So the pointer is compared with each such function that it
//! could name, and the match is called directly. Any other is called through the pointer as before.

use crate::analyse::calls::Calls;
use crate::ir::{Builder, End, Instruction, Operand, emit};
use crate::location::Finding;
use crate::program::Program;
use crate::tidy::rewrite_calls;

/// `is_copied` tells the functions that need the job.
pub fn call_directly(
    program: &mut Program,
    calls: &Calls,
    is_copied: &[bool],
) -> Result<(), Finding> {
    let Program { functions, targets } = program;
    let is_indirect = |call: &Instruction| {
        call.as_call()
            .is_some_and(|it| it.target.as_reg().is_some())
    };
    for at in calls.reached().filter(|&at| is_copied[at]) {
        rewrite_calls(
            &mut functions[at],
            is_indirect,
            |builder, sequence, call| {
                let candidates = targets.candidates(builder.function, &sequence[call]).iter();
                let names = candidates
                    .filter(|&&(_, callee)| is_copied[callee])
                    .map(|(name, _)| Operand::Name(name.clone()));
                dispatch(builder, &names.collect::<Vec<_>>(), &sequence, call);
            },
        )?;
    }
    Ok(())
}

/// `sequence` is a call through a pointer, with its arguments and results. It is at `call`.
fn dispatch(builder: &mut Builder, functions: &[Operand], sequence: &[Instruction], call: usize) {
    let pointer = sequence[call].operands[1].clone();
    let mut matches = Vec::new();
    for function in functions {
        let [address, is_it] = builder.fresh([64, 1]);
        emit!(
            builder,
            "mov.u64 {address}, {function}; setp.eq.u64 {is_it}, {pointer}, {address};"
        );
        let mut direct = sequence.to_vec();
        direct[call].operands[1] = function.clone();
        direct[call].operands.truncate(3);
        let test = builder.block;
        let matched = builder.function.add_block(test, direct, End::Trap);
        let next = builder.split();
        builder.function[test].end = End::when(is_it, matched, next);
        matches.push(matched);
    }
    builder.extend(sequence.iter().cloned());
    let after = builder.split();
    for matched in matches {
        builder.function[matched].end = End::Jump(after);
    }
}
