//! Finishes a whole module.

use std::collections::{BTreeMap, BTreeSet};

use cancel_device::control::{Launch, SYMBOL_SUFFIX};
use cancel_device::options::KernelOptions;
use cancel_device::type_tag::TypeTag;

use crate::analyse::calls::Calls;
use crate::ir::{Header, Mark, Routine};
use crate::location::{Finding, RawPlace};
use crate::parse::{Definition, Module};
use crate::passes::{Purpose, Room};
use crate::program::{KERNEL, Program};
use crate::signature::{self, Signature};
use crate::slow_path::LAUNCH;
use crate::{
    Cause, Error, Extract, Problem, Refusal, Report, extract, hash, output, passes, resources,
    verify,
};

/// The most bytes of parameters that a kernel may have, before PTX 8.1 and from then on.
const PARAMETER_LIMITS: [(u64, (u32, u32)); 2] = [(4096, (0, 0)), (32764, (8, 1))];

/// A module whose kernels have their polls, and have been verified.
#[derive(Clone, Debug)]
pub struct Finished {
    text: String,
    hash_symbol: String,
    kernels: BTreeMap<String, Result<Kernel, Refusal>>,
    plain_kernels: BTreeSet<String>,
    /// What it was made from, unless that was finished already.
    original: Option<String>,
}

/// A `#[cancellable]` kernel that can be stopped safely.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// Its name in the PTX.
    pub symbol: String,
    /// Whether it polls after its entry. If not, nothing in it is long, or the user exempted that.
    pub polls: bool,
    /// Whether it has a `progress!`.
    pub reports_progress: bool,
    /// Whether it has a `finish!`, `fail!` or `abort!`.
    pub has_verdict: bool,
    /// The size of each of its own parameters.
    pub params: Vec<usize>,
    /// The bytes of shared memory that stopping adds. Mostly there are none.
    pub added_shared_bytes: u32,
    /// How much more stack its recursion may need, in percent.
    pub added_stack_percent: u32,
    /// What was done to it, unless the module was finished already.
    pub report: Option<Report>,
    /// It was finished by [`finish_for_sweep`].
    #[doc(hidden)]
    pub is_for_sweep: bool,
    #[doc(hidden)]
    pub options: KernelOptions,
    #[doc(hidden)]
    pub result: TypeTag,
    /// Where a limit on its registers would go, if it may need one.
    limit_at: Option<usize>,
    can_extract: bool,
}

/// Finishes every `#[cancellable]` kernel of the module, and leaves the rest of it as it is. A module
/// that is finished already is only verified.
///
/// It is an error only if the module as a whole is at fault. A kernel that is refused does not
/// affect the others.
pub fn finish(ptx: &str) -> Result<Finished, Error> {
    finish_for(ptx, Purpose::Running)
}

/// As [`finish`], for tests that stop a job at a chosen poll. Wherever a thread could be cut, it polls each
/// time, which is very slow.
pub fn finish_for_sweep(ptx: &str) -> Result<Finished, Error> {
    finish_for(ptx, Purpose::Sweep)
}

fn finish_for(ptx: &str, purpose: Purpose) -> Result<Finished, Error> {
    let module = Module::parse(ptx)?;
    if let Some(symbol) = module
        .reserved_names
        .iter()
        .find(|name| name.starts_with(hash::STEM))
    {
        let before = module
            .text
            .rfind(symbol)
            .and_then(|at| module.text[..at].rfind(".visible"));
        if before.is_none_or(|end| hash::symbol(&module.text[..end]) != *symbol) {
            return Err(Error::Stale);
        }
        if purpose == Purpose::Sweep {
            return Err(Error::AlreadyFinished);
        }
        return read(module.text.into(), symbol.to_string(), BTreeMap::new());
    }
    if let Some(name) = module.reserved_names.iter().min() {
        return Err(Error::ReservedName(name.to_string()));
    }

    let (mut rewritten, mut refusals, mut version) = (Vec::new(), BTreeMap::new(), (0, 0));
    let (has_room_for_bells, mut can_extract) =
        (resources::has_room_for_bells(&module), BTreeSet::new());
    let mut reports = Vec::new();
    for (number, (name, definition)) in annotated(&module).enumerate() {
        let attempt = read_program(&module, definition).and_then(|(program, signature)| {
            can_extract.extend(extract::can_extract(&module, &program).then_some(name));
            let room = resources::room(&module, &program, has_room_for_bells);
            rewrite(program, &signature, room, purpose, number)
        });
        match attempt {
            Ok((kernel, report, needed)) => {
                reports.push((name, report.map(|place| place.look_up(&module))));
                version = version.max(needed);
                rewritten.push((definition.span.clone(), kernel));
            }
            Err(findings) => _ = refusals.insert(name.into(), refusal(&module, name, findings)),
        }
    }
    let mut text = output::assemble(&module, rewritten, version);
    let symbol = hash::symbol(&text);
    text.extend([hash::DECLARATION, &symbol, ";\n"]);
    let mut finished = read(text, symbol, refusals)?;
    for (name, report) in reports {
        if let Some(Ok(kernel)) = finished.kernels.get_mut(name) {
            (kernel.can_extract, kernel.report) = (can_extract.contains(name), Some(report));
        }
    }
    finished.original = Some(module.text.into());
    Ok(finished)
}

/// The annotated kernels, with their names in the source.
fn annotated<'m>(module: &'m Module) -> impl Iterator<Item = (&'m str, &'m Definition)> {
    let kernels = module.definitions.iter().filter(|it| it.header.is_kernel);
    kernels.filter_map(|it| Some((it.header.name.strip_suffix(SYMBOL_SUFFIX)?, it)))
}

fn read_program(
    module: &Module,
    kernel: &Definition,
) -> Result<(Program, Signature), Vec<Finding>> {
    let program = Program::read(module, &kernel.header.name)?;
    let signature = signature::read(program.kernel()).map_err(|it| vec![it])?;
    Ok((program, signature))
}

/// The major and minor number of a `.version`.
type PtxVersion = (u32, u32);

/// Also gives the version of PTX that its parameters need.
fn rewrite(
    program: Program,
    signature: &Signature,
    room: Room,
    purpose: Purpose,
    number: usize,
) -> Result<(passes::Rewritten, Report<RawPlace>, PtxVersion), Vec<Finding>> {
    let params = program.kernel().header.params.iter();
    let taken = params.fold(0, |end: u64, it| {
        end.next_multiple_of(it.align)
            .saturating_add(it.bytes)
            .min(1 << 40)
    });
    let needed = size_of::<Launch>() as u64;
    let Some((_, version)) = PARAMETER_LIMITS
        .into_iter()
        .find(|&(limit, _)| taken.next_multiple_of(8) + needed <= limit)
    else {
        let cause = Cause::NoRoomForParameter {
            taken,
            needed,
            limit: PARAMETER_LIMITS[1].0,
        };
        return Err(vec![Finding::new(cause, program.kernel(), None)]);
    };
    let (kernel, report) = passes::rewrite(program, signature.options, room, purpose, number)?;
    Ok((kernel, report, version))
}

/// Verifies a finished module. `refusals` has the reasons for kernels that were left unfinished.
fn read(
    text: String,
    hash_symbol: String,
    mut refusals: BTreeMap<String, Refusal>,
) -> Result<Finished, Error> {
    let module = Module::parse(&text)?;
    let kernels = annotated(&module).map(|(name, definition)| {
        let kernel = match refusals.remove(name) {
            Some(refusal) => Err(refusal),
            None => {
                verified(&module, definition).map_err(|findings| refusal(&module, name, findings))
            }
        };
        (name.to_string(), kernel)
    });
    let kernels = kernels.collect();
    let plain_kernels = module.plain_kernels().map(String::from).collect();
    Ok(Finished {
        text,
        hash_symbol,
        kernels,
        plain_kernels,
        original: None,
    })
}

fn verified(module: &Module, definition: &Definition) -> Result<Kernel, Vec<Finding>> {
    let Header {
        name,
        params,
        directives,
        ..
    } = &definition.header;
    let (mut program, Signature { options, result }) = read_program(module, definition)?;
    let Some((_, own_params)) = params
        .split_last()
        .filter(|(last, _)| &*last.name == LAUNCH)
    else {
        // It was refused when the module was finished, and trying again tells why.
        let otherwise = vec![Finding::new(Cause::OtherVersion, program.kernel(), None)];
        let room = resources::room(module, &program, true);
        return Err(rewrite(
            program,
            &Signature { options, result },
            room,
            Purpose::Running,
            0,
        )
        .err()
        .unwrap_or(otherwise));
    };
    verify::verify(&mut program, options)?;
    let calls = Calls::new(&program);
    let calls_any = |wanted: fn(Routine) -> bool| {
        calls.any(&program, |it| it.routine().is_some_and(wanted))[KERNEL]
    };
    let has_mark = |mark| calls.any(&program, |it| it.as_mark() == Some(mark))[KERNEL];
    let polls = calls_any(|it| it.polls() || it == Routine::HeedBell);
    // At the entry no register is in use yet, so the slow path takes none there.
    let takes_registers = polls || calls_any(Routine::looks_for_cuts);
    Ok(Kernel {
        symbol: name.to_string(),
        polls,
        reports_progress: has_mark(Mark::Progress),
        has_verdict: has_mark(Mark::Verdict),
        params: own_params
            .iter()
            .map(|it| it.bytes as usize)
            .filter(|&bytes| bytes != 0)
            .collect(),
        added_shared_bytes: resources::added_shared_bytes(module, &program, &calls),
        added_stack_percent: resources::added_stack_percent(&program, &calls),
        options,
        result,
        report: None,
        is_for_sweep: calls_any(|it| it == Routine::SweepPoll),
        can_extract: false,
        limit_at: (takes_registers && !directives.contains(".maxnreg"))
            .then(|| definition.header_end()),
    })
}

fn refusal(module: &Module, kernel: &str, findings: Vec<Finding>) -> Refusal {
    let mut problems = Vec::<Problem>::new();
    let mut seen = BTreeSet::new();
    for Finding { cause, place } in findings {
        let problem = Problem {
            cause,
            place: place.look_up(module),
        };
        // Copies of a loop's body have the same problems.
        if seen.insert(problem.to_string()) {
            problems.push(problem);
        }
    }
    Refusal {
        kernel: kernel.into(),
        problems,
    }
}

impl Finished {
    /// The finished module, for ptxas or the driver.
    pub fn ptx(&self) -> &str {
        &self.text
    }

    /// The `#[cancellable]` kernels, by their names in the source.
    pub fn kernels(&self) -> &BTreeMap<String, Result<Kernel, Refusal>> {
        &self.kernels
    }

    /// The names of the other kernels.
    pub fn plain_kernels(&self) -> &BTreeSet<String> {
        &self.plain_kernels
    }

    /// The first refusal, if there is any.
    pub fn require_all(&self) -> Result<(), Refusal> {
        self.kernels
            .values()
            .try_for_each(|kernel| kernel.as_ref().map(drop).map_err(Refusal::clone))
    }

    /// The name of a variable that only a module assembled from [`ptx`](Self::ptx) has.
    pub fn hash_symbol(&self) -> &str {
        &self.hash_symbol
    }

    /// The kernel in a module of its own, if its polls may take registers and it can be taken out.
    pub fn extract(&self, kernel: &Kernel) -> Option<Extract> {
        kernel.limit_at.filter(|_| kernel.can_extract)?;
        let module = Module::parse(self.original.as_ref()?).ok()?;
        Some(extract::extract(
            &module,
            &Program::read(&module, &kernel.symbol).ok()?,
        ))
    }

    /// Its kernels whose polls may take registers, and that cannot be taken out.
    pub fn inseparable_kernels(&self) -> impl Iterator<Item = &Kernel> {
        let all = self.kernels.values().flatten();
        all.filter(|it| it.limit_at.is_some() && !it.can_extract && self.original.is_some())
    }

    /// The module as it was, with no kernels but these. Compiling it tells how many registers they had.
    pub fn unfinished_ptx(&self, kernels: &[&Kernel]) -> Option<String> {
        let module = Module::parse(self.original.as_ref()?).ok()?;
        let kept = BTreeSet::from_iter(kernels.iter().map(|it| it.symbol.as_str()));
        let dropped = module
            .definitions
            .iter()
            .filter(|it| it.header.is_kernel && !kept.contains(&*it.header.name));
        Some(output::edited(
            module.text,
            (dropped.map(|it| &it.span).chain(&module.debug_info))
                .map(|span| (span.clone(), String::new()))
                .collect(),
        ))
    }

    /// The finished module, in which each of these kernels has at most so many registers.
    pub fn ptx_with_limits(&self, limits: &[(&Kernel, u32)]) -> String {
        let edits = limits.iter().filter_map(|(kernel, limit)| {
            Some((
                kernel.limit_at?..kernel.limit_at?,
                format!(".maxnreg {limit}\n"),
            ))
        });
        output::edited(&self.text, edits.collect())
    }
}
