//! The passes that finish one kernel, in their order.

use std::collections::BTreeSet;
use std::mem::offset_of;

use cancel_device::control::{BlockWords, Launch};
use cancel_device::options::KernelOptions;

use crate::analyse::calls::{Calls, per_block};
use crate::analyse::cuts::Summaries;
use crate::analyse::flow::Flow;
use crate::analyse::no_poll::set_depths;
use crate::analyse::weight::weight;
use crate::ir::{
    BlockId, Builder, Circumstances, Effect, End, Function, Instruction, Mark, Operand, PREFIX,
    Routine, Text, Variable,
};
use crate::location::{Finding, RawPlace, accept};
use crate::place::cycles::other_cycles;
use crate::place::loops::{Callees, SHORT_RUN};
use crate::program::{KERNEL, Program};
use crate::report::Entry;
use crate::slow_path::{BLOCK_WORDS, LAUNCH, POLLED_AT};
use crate::{Cause, Exemption, Report, Treatment, place, repair};

/// A function that may run this many short runs' weight without reading its bell gets a gate at its
/// entry. Calls alone can multiply a function's weight beyond any bound.
const HEAVY_RUNS: u64 = 8;

/// What the user's own variables leave.
#[derive(Clone, Copy)]
pub struct Room {
    pub shared_bytes: u64,
    pub for_constant_bells: bool,
}

/// What a kernel is finished for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Running,
    Sweep,
}

/// A kernel with its polls and repairs.
pub struct Rewritten {
    /// Its copies of functions, and then itself.
    pub functions: Vec<Function>,
    /// Those that it calls, each with the symbol that it calls it by.
    pub routines: BTreeSet<(Routine, Text)>,
    /// The name and size of its variable in shared memory, if it needs one.
    pub block_words: Option<(String, u64)>,
}

/// `number` tells the kernel's new names from those of the module's other kernels.
pub fn rewrite(
    mut program: Program,
    options: KernelOptions,
    room: Room,
    purpose: Purpose,
    number: usize,
) -> Result<(Rewritten, Report<RawPlace>), Vec<Finding>> {
    let program = &mut program;
    let mut report = Report::new(count_instructions(&program.functions));
    let has_regions = Calls::new(program).any(program, |it| it.no_poll_change().is_some())[KERNEL];
    let exemption = match (options.runs_whole(), has_regions) {
        (true, _) => Exemption::StopOption,
        (false, true) => Exemption::NoPoll,
        (false, false) => Exemption::SpinLock,
    };
    let hidden = Variable::param(LAUNCH.into(), size_of::<Launch>() as u64, 8);
    program.functions[KERNEL].header.params.push(hidden);

    let calls = Calls::new(program);
    let mut is_copied = needs_job(program, &calls);
    place::pointers::call_directly(program, &calls, &is_copied).map_err(|it| vec![it])?;
    program.functions.iter_mut().for_each(place::locks::protect);

    program
        .functions
        .iter_mut()
        .for_each(place::normalise::keep_one_entry);

    let calls = Calls::new(program);
    set_depths(program, &calls, options);
    let (meets, mut findings) = (calls.meetings(program), Vec::new());
    let circumstances = Circumstances {
        has_verdict: calls.any(program, |it| it.as_mark() == Some(Mark::Verdict))[KERNEL],
        copies_asynchronously: calls.any(program, |it| it.name() == "cp" && !it.has("bulk"))
            [KERNEL],
        has_global_bells: !room.for_constant_bells,
        is_recursive: false,
        is_for_sweep: purpose == Purpose::Sweep,
    };
    for at in calls.reached() {
        let function = &mut program.functions[at];
        function.circumstances = Circumstances {
            is_recursive: calls.is_recursive[at],
            ..circumstances
        };
        let calls_meet = per_block(function.len(), &calls.sites[at], &meets);
        findings.extend(place::marks::expand(function, &calls_meet));
        place::cycles::gate_after_regions(function);
        report.cycles.extend(other_cycles(function));
        place::cycles::gate_irreducible(function);
        place::grid_barrier::use_own_workspace(function);
        place::normalise::add_preheaders_and_latches(function);
    }
    report
        .cycles
        .extend(gate_loops_and_calls(program, &mut is_copied));
    for (.., treatment) in &mut report.cycles {
        if *treatment == Treatment::Exempt(Exemption::NoPoll) {
            *treatment = Treatment::Exempt(exemption);
        }
    }

    let calls = Calls::new(program);
    let enters_by_block = enters_by_block(program, &calls, options);
    if !enters_by_block {
        place::entry::by_warp(&mut program.functions[KERNEL]);
    }
    findings.extend(repair::beyond_repair(
        program,
        &Calls::new(program),
        options,
    ));
    accept(findings)?;
    report.repairs = repair::repair(program);

    let words = format!("{BLOCK_WORDS}{number}");
    let calls = Calls::new(program);
    let bytes = block_words_bytes(program, &calls);
    if bytes > room.shared_bytes {
        return Err(vec![Finding::new(
            Cause::NoRoomInSharedMemory(bytes),
            program.kernel(),
            None,
        )]);
    }
    // Without room for its word, `block` is left out: it changes only who asks.
    if options.contains(KernelOptions::BLOCK) && bytes + POLLED_AT.1 <= room.shared_bytes {
        (program.functions.iter_mut()).for_each(place::gate::poll_for_block);
    }
    if enters_by_block {
        place::entry::by_block(&mut program.functions[KERNEL], bytes / 4);
    }
    let cleared_words = (enters_by_block && bytes > 0).then_some(&*words);
    place::state::pass_on(program, &calls, cleared_words).map_err(|it| vec![it])?;

    place::call_sites::separate(&mut program.functions[KERNEL]);
    let functions = rename_copies(program, &calls, &is_copied, number)?;
    let routines = functions
        .iter()
        .flat_map(Function::instructions)
        .filter_map(|it| Some((it.routine()?, it.as_call()?.target.as_name()?.into())))
        .collect();
    let unchanged = calls
        .reached()
        .filter(|&at| !is_copied[at])
        .map(|at| &program.functions[at]);
    report.instructions[1] = count_instructions(functions.iter().chain(unchanged));
    let kernel = Rewritten {
        functions,
        routines,
        block_words: (bytes > 0).then_some((words, bytes)),
    };
    Ok((kernel, report))
}

fn count_instructions<'a>(functions: impl IntoIterator<Item = &'a Function>) -> usize {
    let of_block = |function: &Function, block: BlockId| {
        let code = function[block]
            .code
            .iter()
            .filter(|it| it.as_mark().is_none() && !it.is_pragma());
        code.count() + usize::from(!matches!(function[block].end, End::Jump(_)))
    };
    let of_function = |function: &Function| {
        function
            .ids()
            .map(|it| of_block(function, it))
            .sum::<usize>()
    };
    functions.into_iter().map(of_function).sum()
}

/// For each function, whether a later pass may change it or one that it calls.
fn needs_job(program: &Program, calls: &Calls) -> Vec<bool> {
    let mut weights = vec![0u64; program.functions.len()];
    for at in calls.reached() {
        let own = program.functions[at].instructions().map(weight).sum();
        weights[at] = calls.sites[at]
            .iter()
            .map(|site| weights[site.callee])
            .fold(own, u64::saturating_add);
    }
    calls.greatest(|at| {
        let function = &program.functions[at];
        let is_special = |it: &Instruction| {
            !matches!(it.effect(), Effect::Ordinary | Effect::Call)
                || it.no_poll_change().is_some()
                || place::grid_barrier::reads_workspace(it)
        };
        at == KERNEL
            || calls.is_recursive[at]
            || weights[at] > HEAVY_RUNS * SHORT_RUN
            || function.instructions().any(is_special)
            || !Flow::new(function).cycles(|_| false).is_empty()
    })
}

pub fn gate_loops_and_calls(program: &mut Program, is_copied: &mut Vec<bool>) -> Vec<Entry> {
    let mut entries = Vec::new();
    let calls = Calls::new(program);
    // A cut in these is costly or refused, and the user's own polls say where cuts are to be.
    let is_delicate = |it: &Instruction| match it.effect() {
        Effect::NeedsWhole(_) | Effect::MbarrierWait => true,
        Effect::Barrier(barrier) => barrier.count.is_some(),
        _ => it.routine().is_some_and(Routine::is_whole_poll),
    };
    let cuts_stretches = !calls.any(program, is_delicate)[KERNEL];
    let added = place::recursion::gate(program, &calls);
    is_copied.resize(is_copied.len() + added, true);
    let calls = Calls::new(program);
    let summaries = Summaries::new(program, &calls);
    let mut weights = vec![0; program.functions.len()];
    for at in calls.reached() {
        let function = &mut program.functions[at];
        let callees = Callees {
            sites: &calls.sites[at],
            weights: &weights,
            summaries: &summaries,
            cuts_stretches,
            returns_fuel: if calls.is_recursive[at] {
                &calls.is_recursive
            } else {
                &[]
            },
        };
        let (mut weight, loops) = place::loops::gate(function, &callees);
        entries.extend(loops);
        place::cycles::gate_unproved(function);
        if is_copied[at] {
            place::normalise::separate_traps(function);
        }
        if is_copied[at] && cuts_stretches {
            place::stretches::cut(function);
        }
        let is_heavy = is_copied[at] && at != KERNEL && weight > HEAVY_RUNS * SHORT_RUN;
        if is_heavy && !function[BlockId::ENTRY].depth.never_polls() {
            function.prepend(|builder| builder.gate(None));
        }
        if calls.is_recursive[at] {
            weight = weight.max(SHORT_RUN);
        }
        weights[at] = weight;
    }
    entries
}

/// Whether one thread must decide at the entry for its whole block.
fn enters_by_block(program: &Program, calls: &Calls, options: KernelOptions) -> bool {
    // In these a warp that did not start could not be made up for, or would cut a region in two.
    let needs_whole_block = |function: &Function| {
        function.ids().any(|block| {
            function[block].code.iter().any(|it| match it.effect() {
                Effect::NeedsWhole(_) => true,
                Effect::Barrier(barrier) if barrier.count.is_some() => true,
                Effect::Barrier(_) | Effect::Collective(_) | Effect::MbarrierWait => {
                    !function[block].depth.always_polls()
                }
                _ => false,
            })
        })
    };
    options.is_resumable()
        || options.runs_whole()
        || calls
            .reached()
            .any(|at| needs_whole_block(&program.functions[at]))
}

/// How much of [`BlockWords`] the kernel needs. Mostly it is nothing.
fn block_words_bytes(program: &Program, calls: &Calls) -> u64 {
    // Threads that must not be cut may leave only for a thread of their own block.
    let needs_exact_answer = |function: &Function| {
        let mut covered = function
            .ids()
            .filter(|&block| !function[block].depth.always_polls());
        covered.any(|block| {
            function[block]
                .code
                .iter()
                .any(|it| it.routine().is_some_and(Routine::looks_for_cuts))
        })
    };
    if calls.any(program, |it| it.routine() == Some(Routine::CountedBarrier))[KERNEL] {
        size_of::<BlockWords>() as u64
    } else if calls
        .reached()
        .any(|at| needs_exact_answer(&program.functions[at]))
    {
        offset_of!(BlockWords, polled_at) as u64
    } else {
        0
    }
}

/// Gives the changed functions names of their own, so that the originals stay as they are.
fn rename_copies(
    program: &mut Program,
    calls: &Calls,
    is_copied: &[bool],
    number: usize,
) -> Result<Vec<Function>, Vec<Finding>> {
    let new_name = |(at, function): (usize, &Function)| {
        (is_copied[at] && at != KERNEL).then(|| {
            Text::from(format!(
                "{PREFIX}{number}_{}",
                function.header.name.replace('%', "_")
            ))
        })
    };
    let names = Vec::from_iter(program.functions.iter().enumerate().map(new_name));
    let mut copies = Vec::new();
    for at in calls.reached().filter(|&at| is_copied[at]) {
        let mut function = program.functions[at].clone();
        let callee = |call: &Instruction| {
            names[program.targets.named(call.as_call()?.target.as_name()?)?].clone()
        };
        function.rewrite(
            |it| callee(it).is_some(),
            |builder: &mut Builder, mut call| {
                call.operands[1] = Operand::Name(callee(&call).expect("it is such a call"));
                builder.push(call);
            },
        );
        if let Some(name) = &names[at] {
            if function
                .variables
                .iter()
                .any(|it| it.is_in(".global") || it.is_in(".const"))
            {
                let cause = Cause::Unsupported("a global variable within a function");
                return Err(vec![Finding::new(cause, &function, None)]);
            }
            (function.header.name, function.header.linkage) = (name.clone(), "".into());
        }
        copies.push(function);
    }
    Ok(copies)
}
