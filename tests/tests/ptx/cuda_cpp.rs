//! What becomes of the PTX that NVIDIA's compiler writes for our CUDA C++ kernels.

use anyhow::Result;
use cancel_host::{Options, StopBetween, check_ptx, finish_ptx, mark_cancellable, sweep_ptx};
use cancel_ptx::{Cause, Cycle, Exemption, Repair, Report, Treatment, plain_kernels};
use cancel_tests::cuda::{COUNT, compile};

use crate::ptxas;

fn with_stop(stop: StopBetween) -> Options {
    Options {
        stop,
        ..Options::default()
    }
}

fn mark_all(ptx: &str) -> Result<String> {
    let options = |name: &str| match name {
        "across_cluster" => with_stop(StopBetween::Launches),
        _ => Options::default(),
    };
    Ok(mark_cancellable(
        ptx,
        plain_kernels(ptx)?.iter().map(|name| (name, options(name))),
    )?)
}

fn report(name: &str, options: Options) -> Result<Report> {
    let marked = mark_cancellable(&compile(75, &["-lineinfo"])?, [(name, options)])?;
    Ok(check_ptx(&marked)?.kernels[name]
        .clone()?
        .report
        .expect("it was finished just now"))
}

#[test]
fn every_kernel_is_accepted_and_assembles_with_and_without_debug_information() -> Result<()> {
    for (architecture, flags) in [
        (75, &[][..]),
        (75, &["-lineinfo"]),
        (75, &["-G"]),
        (90, &[]),
    ] {
        let marked = mark_all(&compile(architecture, flags)?)?;
        let kernels = check_ptx(&marked)?.kernels;
        assert!(kernels.len() >= 7 && kernels[COUNT].clone()?.polls);
        for finished in [finish_ptx(&marked)?, sweep_ptx(&marked)?] {
            ptxas::measure(&finished, architecture as u32)?;
        }
    }
    Ok(())
}

#[test]
fn kernel_that_is_taken_out_of_a_module_with_debug_information_assembles() -> Result<()> {
    for flag in ["-lineinfo", "-G"] {
        let finished = cancel_ptx::finish(&mark_all(&compile(75, &[flag])?)?)?;
        let kernel = finished.kernels()["reduce"].clone()?;
        let alone = finished.extract(&kernel).expect("it uses no constants").ptx;
        for ptx in [
            finish_ptx(&alone)?,
            alone,
            finished.unfinished_ptx(&[&kernel]).expect("it is known"),
        ] {
            assert!(ptxas::measure(&ptx, 75)?.contains_key(&kernel.symbol));
        }
    }
    Ok(())
}

#[test]
fn kernels_that_are_not_named_stay_as_they_were() -> Result<()> {
    let ptx = compile(75, &[])?;
    let finished = finish_ptx(&mark_cancellable(&ptx, [("scan", Options::default())])?)?;
    let (before, after) = (ptxas::measure(&ptx, 75)?, ptxas::measure(&finished, 75)?);
    for (name, usage) in before.iter().filter(|(name, _)| *name != "scan") {
        assert_eq!(after[name], *usage, "{name}");
    }
    assert!(after["scan__cancellable"].code_bytes > before["scan"].code_bytes);
    Ok(())
}

#[test]
fn report_names_each_loop_with_its_line_and_its_treatment() -> Result<()> {
    let source = include_str!("../../cuda/kernels.cu");
    let line_of = |text: &str| 1 + source.lines().position(|it| it.contains(text)).unwrap() as u32;
    let reduce = report("reduce", Options::default())?;
    let treatment = |text: &str| {
        let place = Some(("kernels.cu".to_string(), line_of(text)));
        let is_there = |source: &Option<(String, u32)>| {
            source
                .as_ref()
                .zip(place.as_ref())
                .is_some_and(|(a, b)| a.0.ends_with(&b.0) && a.1 == b.1)
        };
        reduce
            .cycles
            .iter()
            .find(|(at, ..)| is_there(&at.source))
            .map(|&(_, cycle, how)| (cycle, how))
    };
    assert_eq!(
        treatment("block_sum(churn("),
        Some((Cycle::Loop(0), Treatment::Gated))
    );
    assert!(matches!(
        treatment("half > 0"),
        Some((Cycle::Loop(1), Treatment::Bounded(..=33)))
    ));
    assert!(
        reduce
            .repairs
            .iter()
            .any(|(at, how)| at.source.is_some() && *how == Repair::HeadCount)
    );
    assert!(reduce.instructions[0] < reduce.instructions[1]);

    let has = |report: Report, wanted| {
        report
            .cycles
            .iter()
            .any(|&(_, cycle, how)| (cycle, how) == wanted)
    };
    assert!(has(
        report("recursive", Options::default())?,
        (Cycle::Recursion, Treatment::Gated)
    ));
    let exempt = Treatment::Exempt(Exemption::StopOption);
    assert!(has(
        report("recursive", with_stop(StopBetween::Blocks))?,
        (Cycle::Recursion, exempt)
    ));
    Ok(())
}

#[test]
fn cluster_kernel_is_refused_with_the_option_that_works() -> Result<()> {
    let marked = mark_cancellable(&compile(90, &[])?, [("across_cluster", Options::default())])?;
    let refusal = cancel_ptx::finish(&marked)?.require_all().unwrap_err();
    assert!(matches!(
        refusal.problems[0].cause,
        Cause::NeedsWholeLaunch(_)
    ));
    Ok(())
}

#[test]
fn name_that_is_no_plain_kernel_is_an_error_that_lists_those() -> Result<()> {
    let marked = mark_cancellable(&compile(75, &[])?, [("scan", Options::default())])?;
    for name in ["count", "scan", "scan__cancellable", "_Z5churnj"] {
        let error = mark_cancellable(&marked, [(name, Options::default())]).unwrap_err();
        assert!(error.to_string().contains(COUNT), "{error}");
    }
    let error = mark_cancellable(&finish_ptx(&marked)?, [("reduce", Options::default())]);
    assert_eq!(error, Err(cancel_ptx::Error::AlreadyFinished.into()));
    Ok(())
}
