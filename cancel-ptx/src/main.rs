//! The `cancel-ptx` command.

use std::error::Error;
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;
use std::{fs, io};

use cancel_ptx::{Options, StopBetween, Usage};
use clap::{Parser, ValueEnum};

/// Tells how the cancellable kernels of a PTX module are made to stop, and writes the finished module.
///
/// It ends with status 1 if a kernel is refused.
#[derive(Parser)]
#[command(version)]
struct Args {
    /// The module, as its compiler wrote it
    ptx: PathBuf,
    /// Write the finished module to this file, unless a kernel is refused
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Make this kernel cancellable, though it lacks the attribute
    #[arg(short, long = "kernel", value_name = "NAME", group = "named")]
    kernels: Vec<String>,
    /// Make all kernels cancellable
    #[arg(long, group = "named")]
    all: bool,
    /// Give those kernels the option `report`
    #[arg(long, requires = "named")]
    report: bool,
    /// Give those kernels the option `repeatable`
    #[arg(long, requires = "named")]
    repeatable: bool,
    /// Give those kernels the option `stop`
    #[arg(long, requires = "named")]
    stop: Option<Stop>,
    /// Run ptxas for an architecture such as sm_90, and show registers, stack and code size before and after
    #[arg(long)]
    arch: Option<String>,
    /// Which ptxas that is
    #[arg(long, value_name = "FILE", default_value = "ptxas")]
    ptxas: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Stop {
    BetweenBlocks,
    BetweenLaunches,
}

fn main() -> ExitCode {
    match run(&Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: &Args) -> Result<(), Box<dyn Error>> {
    let ptx = marked(args)?;
    let finished = cancel_ptx::finish(&ptx)?;
    if finished.kernels().is_empty() {
        let known = Vec::from_iter(finished.plain_kernels().iter().cloned()).join(", ");
        return Err(format!(
            "no kernel is cancellable: pass --all, or --kernel with one of: {known}"
        )
        .into());
    }
    let measure = |ptx| {
        args.arch
            .as_ref()
            .map(|arch| cancel_ptx::measure(ptx, &args.ptxas, arch))
            .transpose()
    };
    let usages = measure(&ptx)?.zip(measure(finished.ptx())?);
    let mut out = stdout().lock();
    for (name, kernel) in finished.kernels() {
        let kernel = match kernel {
            Ok(kernel) => kernel,
            Err(refusal) => {
                writeln!(out, "{refusal}")?;
                continue;
            }
        };
        let polls = if kernel.polls {
            "polls while it runs"
        } else {
            "polls only at its entry"
        };
        writeln!(out, "kernel `{name}` {polls}")?;
        let report = kernel
            .report
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default();
        report
            .lines()
            .try_for_each(|line| writeln!(out, "  {line}"))?;
        if let Some((before, after)) = &usages {
            write_usage(&mut out, before[&kernel.symbol], after[&kernel.symbol])?;
        }
    }
    let refused = finished.kernels().values().filter(|it| it.is_err()).count();
    if refused > 0 {
        return Err(format!(
            "{refused} of {} kernels cannot be stopped safely",
            finished.kernels().len()
        )
        .into());
    }
    if let Some(path) = &args.output {
        if fs::canonicalize(path).ok() == Some(fs::canonicalize(&args.ptx)?) {
            return Err("the output would replace the input: give it another name".into());
        }
        fs::write(path, finished.ptx())
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    Ok(())
}

/// The input, with the kernels marked that the arguments name.
fn marked(args: &Args) -> Result<String, Box<dyn Error>> {
    let bytes = fs::read(&args.ptx)
        .map_err(|error| format!("cannot read {}: {error}", args.ptx.display()))?;
    // PTX itself is ASCII. Only comments and file names can have other bytes.
    let ptx = encoding_rs::UTF_8.decode(&bytes).0;
    let names = if args.all {
        cancel_ptx::plain_kernels(&ptx)?
    } else {
        args.kernels.clone()
    };
    if names.is_empty() {
        return Ok(ptx.into());
    }
    let options = Options {
        report: args.report,
        repeatable: args.repeatable,
        stop: match args.stop {
            None => StopBetween::Instructions,
            Some(Stop::BetweenBlocks) => StopBetween::Blocks,
            Some(Stop::BetweenLaunches) => StopBetween::Launches,
        },
    };
    Ok(cancel_ptx::mark_cancellable(
        &ptx,
        names.iter().map(|name| (name, options)),
    )?)
}

fn write_usage(out: &mut impl Write, before: Usage, after: Usage) -> io::Result<()> {
    writeln!(
        out,
        "  registers: {} -> {}",
        before.registers, after.registers
    )?;
    writeln!(
        out,
        "  stack bytes: {} -> {}",
        before.stack_bytes, after.stack_bytes
    )?;
    writeln!(
        out,
        "  code bytes: {} -> {}",
        before.code_bytes, after.code_bytes
    )
}
