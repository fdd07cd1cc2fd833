//! Gives each function the job's state that it uses.
//!
//! It travels in extra parameters, since a global would mix up jobs that run at the same time. A
//! recursive function also returns it. Its callers then need not keep it over the call, so its stack
//! frame does not grow.

use super::entry::first_deadline;
use super::gate::FIRST_FUEL;
use crate::Cause;
use crate::analyse::calls::Calls;
use crate::ir::{
    BlockId, Builder, Effect, End, Function, Instruction, Operand, PREFIX, Reg, Variable, emit,
};
use crate::location::Finding;
use crate::program::{KERNEL, Program};

/// The registers that a function takes, and those of them that it gives back.
#[derive(Clone, Default)]
struct Passed {
    taken: Vec<Reg>,
    returned: Vec<Reg>,
    /// The function's result with room for those, and where that room starts.
    result: Option<(Variable, u64)>,
}

/// `block_words` is the shared variable that holds the block's words, if the kernel has one.
pub fn pass_on(
    program: &mut Program,
    calls: &Calls,
    block_words: Option<&str>,
) -> Result<(), Finding> {
    let uses = |reg| calls.greatest(|at| program.functions[at].mentions(reg));
    let uses = [Reg::JOB, Reg::DEADLINE, Reg::FUEL, Reg::NO_POLL].map(|reg| (reg, uses(reg)));
    let mut passed = vec![Passed::default(); program.functions.len()];
    for at in calls.reached().filter(|&at| at != KERNEL) {
        let (function, is_recursive) = (&program.functions[at], calls.is_recursive[at]);
        let depth = function[BlockId::ENTRY].depth;
        let taken = uses
            .iter()
            .filter(|(_, uses)| uses[at])
            .map(|&(reg, _)| reg)
            .filter(|&reg| match reg {
                Reg::FUEL => is_recursive,
                Reg::NO_POLL => depth.least != depth.most,
                _ => true,
            });
        let taken = Vec::from_iter(taken);
        let returned = Vec::from_iter(
            taken
                .iter()
                .copied()
                .filter(|&reg| is_recursive && reg != Reg::NO_POLL),
        );
        let result = (!returned.is_empty())
            .then(|| wider_result(function, &returned))
            .transpose()?;
        passed[at] = Passed {
            taken,
            returned,
            result,
        };
    }
    for at in calls.reached() {
        let function = &mut program.functions[at];
        let callee = |call: &Instruction| {
            let name = matches!(call.effect(), Effect::Call)
                .then(|| call.as_call()?.target.as_name())??;
            Some(&passed[program.targets.named(name)?]).filter(|it| !it.taken.is_empty())
        };
        function.rewrite(
            |instruction| callee(instruction).is_some(),
            |builder, call| {
                let callee = callee(&call).expect("it is such a call");
                extend_call(builder, call, callee);
            },
        );
        give_back(function, &passed[at]);
        take(function, &passed[at].taken, block_words);
    }
    Ok(())
}

fn bytes(function: &Function, reg: Reg) -> u64 {
    u64::from(function.registers.bits(reg) / 8)
}

/// Each register's place in the result, after `start`.
fn places(function: &Function, returned: &[Reg], start: u64) -> Vec<(Reg, u64, u32)> {
    let mut offset = start;
    Vec::from_iter(returned.iter().map(|&reg| {
        offset += bytes(function, reg);
        (
            reg,
            offset - bytes(function, reg),
            function.registers.bits(reg),
        )
    }))
}

fn wider_result(function: &Function, returned: &[Reg]) -> Result<(Variable, u64), Finding> {
    let (name, own, align) = match &function.header.returns[..] {
        [] => (format!("{PREFIX}result").into(), 0, 8),
        [own] if own.kind.starts_with(".param") => (own.name.clone(), own.bytes, own.align.max(8)),
        _ => {
            let cause =
                Cause::Unsupported("a recursive function that returns its result in a `.reg`");
            return Err(Finding::new(cause, function, None));
        }
    };
    let start = own.next_multiple_of(8);
    let size = start
        + returned
            .iter()
            .map(|&reg| bytes(function, reg))
            .sum::<u64>();
    Ok((
        Variable::param(name, size.next_multiple_of(align), align),
        start,
    ))
}

fn extend_call(builder: &mut Builder, mut call: Instruction, callee: &Passed) {
    if callee.taken.contains(&Reg::JOB) {
        builder.job();
    }
    let [Operand::List(results), _, Operand::List(arguments)] = &mut call.operands[..3] else {
        unreachable!("the parser completes every call");
    };
    arguments.extend(
        callee
            .taken
            .iter()
            .map(|&reg| builder.argument(&reg.into())),
    );
    let Some((result, start)) = &callee.result else {
        return builder.push(call);
    };
    let name = results
        .first()
        .and_then(Operand::as_name)
        .map_or_else(|| builder.function.fresh_name(), Into::into);
    *results = vec![Operand::Name(name.clone())];
    builder.function.declare(Variable {
        name: name.clone(),
        ..result.clone()
    });
    builder.push(call);
    for (reg, offset, bits) in places(builder.function, &callee.returned, *start) {
        emit!(builder, "ld.param.b{bits} {reg}, [{name}+{offset}];");
    }
}

fn give_back(function: &mut Function, passed: &Passed) {
    let Some((result, start)) = &passed.result else {
        return;
    };
    function.header.returns = vec![result.clone()];
    function.header.directives = function.header.directives.replace(".noreturn", "").into();
    for block in function.ids() {
        if function[block].end == End::Return {
            let mut builder = Builder::at_end(function, block);
            for (reg, offset, bits) in places(builder.function, &passed.returned, *start) {
                emit!(
                    builder,
                    "st.param.b{bits} [{}+{offset}], {reg};",
                    result.name
                );
            }
        }
    }
}

/// Sets each reserved register that the function uses: from a new parameter if it is `taken`.
fn take(function: &mut Function, taken: &[Reg], block_words: Option<&str>) {
    let all = [Reg::JOB, Reg::DEADLINE, Reg::FUEL, Reg::NO_POLL, Reg::BLOCK];
    let used = Vec::from_iter(
        all.into_iter()
            .filter(|&reg| taken.contains(&reg) || function.mentions(reg)),
    );
    let depth = function[BlockId::ENTRY].depth.least;
    function.prepend(|builder| {
        for reg in used {
            let bytes = bytes(builder.function, reg);
            match (reg, block_words) {
                _ if taken.contains(&reg) => {
                    let name = builder.function.fresh_name();
                    emit!(builder, "ld.param.b{} {reg}, [{name}];", bytes * 8);
                    builder
                        .function
                        .header
                        .params
                        .push(Variable::param(name, bytes, bytes));
                }
                (Reg::DEADLINE, _) => first_deadline(builder),
                (Reg::FUEL, _) => emit!(builder, "mov.u32 {reg}, {FIRST_FUEL};"),
                (Reg::NO_POLL, _) => emit!(builder, "mov.u32 {reg}, {depth};"),
                (Reg::BLOCK, Some(words)) => emit!(builder, "cvta.shared.u64 {reg}, {words};"),
                (Reg::BLOCK, None) => emit!(builder, "mov.u64 {reg}, 0;"),
                _ => {}
            }
        }
    });
}
