//! Measures what cancellation costs and how fast it stops, beside its baselines in one run.

mod blocked_rings;
mod cases;
mod features;
mod floor;
mod gpu;
mod host_calls;
mod loading;
mod loops;
mod method;
mod options;
mod outputs;
mod results;
mod timing;
mod ways_to_stop;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::options::Options;
use crate::results::Results;

fn main() -> Result<()> {
    let options = Options::parse();
    let parts = [
        "tuning", "held-out", "floor", "wide", "curve", "host", "blocked", "features", "loading",
    ];
    for name in &options.only {
        let known =
            parts.contains(&name.as_str()) || cases::ALL.iter().any(|case| case.name == name);
        ensure!(known, "there is no kernel or part called `{name}`");
    }
    let ptx = match &options.ptx {
        Some(path) => std::fs::read_to_string(path)
            .with_context(|| format!("cannot read {}", path.display()))?,
        None => rig::ptx(rig::Kernels::Bench)?.into_owned(),
    };
    let read = |path: &PathBuf| {
        std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
    };
    let gpu = gpu::Gpu::open(&ptx, options.cubin.as_ref().map(read).transpose()?)?;
    let to_stdout = options
        .json
        .as_ref()
        .is_some_and(|path| path.as_os_str() == "-");
    let mut results = Results::new(gpu.device.name()?, rig::backend(&ptx), to_stdout);

    for case in cases::ALL {
        if options.wants(&[case.name, if case.held_out { "held-out" } else { "tuning" }]) {
            loops::measure(&gpu, case, &options, &mut results).with_context(|| case.name)?;
        }
    }
    if options.wants(&["floor"]) {
        floor::measure(&gpu, &options, &mut results)?;
    }
    if options.wants(&["wide"]) {
        loops::wide(&gpu, &options, &mut results)?;
    }
    if options.wants(&["curve"]) {
        loops::curve(&gpu, &options, &mut results)?;
    }
    if options.wants(&["host"]) {
        host_calls::measure(&gpu, &ptx, &options, &mut results)?;
    }
    if options.wants(&["blocked"]) {
        blocked_rings::measure(&gpu, &options, &mut results)?;
    }
    if options.wants(&["features"]) {
        features::measure(&gpu, &mut results)?;
    }
    if options.wants(&["loading"]) {
        loading::measure(&ptx, &mut results)?;
    }
    results.summarize();

    let json = serde_json::to_string_pretty(&results)? + "\n";
    match options.json {
        Some(_) if to_stdout => print!("{json}"),
        Some(path) => std::fs::write(&path, json)
            .with_context(|| format!("cannot write {}", path.display()))?,
        None => {}
    }
    Ok(())
}
