//! Brings a function that has just been read into the form that the analyses expect.

use crate::Cause;
use crate::analyse::flow::Flow;
use crate::analyse::values::{Point, Values};
use crate::ir::{BlockId, Builder, Effect, End, Function, Instruction, Mark, Operand, Reg, emit};
use crate::location::Finding;

pub fn tidy(function: &mut Function) -> Result<(), Finding> {
    remove_false_exits(function);
    for block in function.ids() {
        let code = &mut function[block].code;
        if let Some(at) = code.iter().position(|it| it.as_mark() == Some(Mark::Leave)) {
            code.truncate(at + 1);
            function[block].end = End::Exit;
        }
    }
    function.simplify();
    let is_guarded = |call: &Instruction| call.guard.is_some();
    rewrite_calls(function, is_guarded, |builder, mut sequence, at| {
        let guard = sequence[at].guard.take().expect("it is guarded");
        builder.when(guard, |builder| builder.extend(sequence));
    })?;
    isolate(function);
    spell_out_masks(function);
    Ok(())
}

/// Compilers put a collective's mask in a register, even if it is a constant.
fn spell_out_masks(function: &mut Function) {
    let mask_of = |block: BlockId| match function.meeting(block)?.0.effect() {
        Effect::Collective(mask) => mask,
        _ => None,
    };
    let masks = Vec::from_iter(
        function
            .ids()
            .filter_map(|block| Some((block, mask_of(block)?))),
    );
    if masks.is_empty() {
        return;
    }
    let flow = Flow::new(function);
    let mut values = Values::new(function, &flow);
    let constants = Vec::from_iter(masks.into_iter().filter_map(|(block, mask)| {
        let value = values.operand(mask, 32, Point::start(block))?;
        Some((block, values.as_constant(value)?))
    }));
    for (block, lanes) in constants {
        let mask = function[block].code[0]
            .operands
            .last_mut()
            .expect("it has a mask");
        *mask = Operand::Int((lanes as i32).into());
    }
}

/// Removes the exits that cancel-device's `keep_stores` made the optimiser believe in.
fn remove_false_exits(function: &mut Function) {
    let flow = Flow::new(function);
    let mut is_dead = vec![false; function.len()];
    let has_mark = |code: &[Instruction]| {
        code.iter()
            .any(|it| it.as_mark() == Some(Mark::Unreachable))
    };
    let mut pending = Vec::from_iter(
        function
            .ids()
            .filter(|&block| has_mark(&function[block].code)),
    );
    while let Some(dead) = pending.pop() {
        if std::mem::replace(&mut is_dead[dead.index()], true) {
            continue;
        }
        function[dead].code.clear();
        function[dead].end = End::Trap;
        for &from in flow.predecessors(dead) {
            let end = &mut function[from].end;
            let live = Vec::from_iter(end.successors().filter(|to| !is_dead[to.index()]));
            match (live.first(), &*end) {
                (None, _) => pending.push(from),
                (Some(&only), End::Branch { .. }) => *end = End::Jump(only),
                _ => {}
            }
        }
    }
}

/// Gives each meeting a block of its own, and ends a block after each change of the no-poll depth.
pub fn isolate(function: &mut Function) {
    let is_special = |it: &Instruction| {
        it.meets().is_some()
            || it.no_poll_change().is_some()
            || matches!(it.effect(), Effect::Barrier(_))
            || matches!(
                it.as_mark(),
                Some(Mark::False | Mark::BeginNoPoll | Mark::EndNoPoll | Mark::OnCut)
            )
    };
    function.rewrite(is_special, |builder, mut instruction| {
        match (
            instruction.as_mark(),
            instruction.no_poll_change(),
            instruction.guard.take(),
        ) {
            (Some(Mark::False), ..) => {
                emit!(builder, "mov.u32 {}, 0;", instruction.mark_operands().0)
            }
            (Some(Mark::BeginNoPoll), ..) => change_depth(builder, 1),
            (Some(Mark::EndNoPoll), ..) => change_depth(builder, -1),
            (_, Some(change), _) => change_depth(builder, change),
            (.., Some(guard)) => {
                builder.when(guard, |builder| builder.alone(|it| it.push(instruction)))
            }
            _ => builder.alone(|builder| builder.push(instruction)),
        }
    });
}

pub fn change_depth(builder: &mut Builder, change: i64) {
    emit!(builder, "add.s32 {0}, {0}, {change};", Reg::NO_POLL);
    builder.split();
}

/// Lets `replace` write new code for each `wanted` call of the user's. It gets the call with the
/// stores of its arguments and the loads of its results, and the call's place among those.
pub fn rewrite_calls(
    function: &mut Function,
    wanted: impl Fn(&Instruction) -> bool,
    mut replace: impl FnMut(&mut Builder, Vec<Instruction>, usize),
) -> Result<(), Finding> {
    let is_wanted = |it: &Instruction| matches!(it.effect(), Effect::Call) && wanted(it);
    for block in function.ids() {
        if !function[block].code.iter().any(is_wanted) {
            continue;
        }
        let mut code = std::mem::take(&mut function[block].code).into_iter();
        let mut builder = Builder::at_end(function, block);
        // The stores wait here for their call, while whatever stands between them goes ahead.
        let mut stores = Vec::<Instruction>::new();
        while let Some(next) = code.next() {
            if next.name() == "st" && builder.function.uses_call_param(&next) {
                stores.push(next);
            } else if is_wanted(&next) {
                let later = code
                    .as_slice()
                    .iter()
                    .take_while(|it| it.as_call().is_none());
                let loads = later
                    .enumerate()
                    .filter(|(_, it)| it.name() == "ld" && builder.function.uses_call_param(it));
                let tail = loads.last().map_or(0, |(at, _)| at + 1);
                let at = stores.len();
                let sequence = stores
                    .drain(..)
                    .chain([next])
                    .chain(code.by_ref().take(tail));
                replace(&mut builder, sequence.collect(), at);
            } else if next.as_call().is_some() {
                builder.extend(stores.drain(..).chain([next]));
            } else if stores
                .iter()
                .flat_map(Instruction::registers)
                .any(|read| next.writes().any(|it| it == read))
            {
                let cause =
                    Cause::Unsupported("a register that changes among the arguments of a call");
                return Err(Finding::new(cause, function, next.source));
            } else {
                builder.push(next);
            }
        }
        builder.extend(stores);
    }
    function.remove_unreachable();
    Ok(())
}
