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
mod outputs;
mod results;
mod timing;
mod ways_to_stop;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::results::Results;

#[derive(Parser)]
#[command(about)]
pub struct Options {
    /// Write the results as JSON to this file, or without one to standard output
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    json: Option<PathBuf>,
    /// Use this PTX of the benchmark's kernels, from either backend, instead of the built-in one
    #[arg(long, value_name = "FILE")]
    ptx: Option<PathBuf>,
    /// Load this cubin, which was assembled from that PTX once it was finished
    #[arg(long, value_name = "FILE")]
    cubin: Option<PathBuf>,
    /// Run only these: names of kernels, `tuning`, `held-out`, `floor`, `wide`, `curve`, `host`, `blocked`, `features`,
    /// `loading`
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// Leave out every method but `plain` and `default`
    #[arg(long)]
    no_baselines: bool,
    /// Only run `plain` and `default` once each, for `ncu --profile-from-start off`
    #[arg(long)]
    profile: bool,
    /// The length of a long run, in milliseconds
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(2..=1000))]
    run_ms: u32,
    /// The poll interval of `default` and `block`, in microseconds [default: the library's]
    #[arg(long)]
    interval_us: Option<u64>,
    /// How many cancels each stop time is taken over
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u32).range(200..))]
    cancels: u32,
}

impl Options {
    fn wants(&self, names: &[&str]) -> bool {
        self.only.is_empty()
            || self
                .only
                .iter()
                .any(|wanted| names.contains(&wanted.as_str()))
    }

    fn interval(&self) -> Option<Duration> {
        self.interval_us.map(Duration::from_micros)
    }
}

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
