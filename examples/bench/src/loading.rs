//! How long a module takes to load with its polls, beside the driver's time for it as it was compiled.

use std::time::{Instant, SystemTime};

use anyhow::{Context, Result};
use cancel_ptx::Finished;

use crate::results::Results;
use crate::timing::{micros, quantile};

/// A module with copies of one of the benchmark's kernels, and at least so many bytes.
fn copies_of(finished: &Finished, name: &str, bytes: usize) -> Result<String> {
    let alone = finished.extract(&finished.kernels()[name].clone()?);
    let alone = alone.context("the kernel cannot be taken out")?.ptx;
    let (before, kernel) =
        alone.split_at(alone.find(".visible .entry").context("it has no entry")?);
    let copies =
        (0..bytes.div_ceil(kernel.len())).map(|at| kernel.replace(name, &format!("copy{at}")));
    Ok(String::from(before) + &String::from_iter(copies))
}

/// The median time in milliseconds. Each text is new to the driver's cache.
fn cold<T>(ptx: &str, rounds: usize, load: impl Fn(&str) -> Result<T>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..rounds {
        let nonce = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos();
        let text = format!("{ptx}\n.global .b8 nonce_{nonce};\n");
        let start = Instant::now();
        let _loaded = load(&text)?;
        times.push(micros(start) / 1000.0);
    }
    Ok(quantile(&mut times, 0.5))
}

pub fn measure(ptx: &str, results: &mut Results) -> Result<()> {
    let finished = cancel_ptx::finish(ptx)?;
    for (what, module, rounds) in [
        (
            "one small kernel",
            copies_of(&finished, "arithmetic_default", 1)?,
            5,
        ),
        (
            "the examples",
            rig::ptx(rig::Kernels::Examples)?.into_owned(),
            3,
        ),
        (
            "200 kB of small kernels",
            copies_of(&finished, "arithmetic_default", 200_000)?,
            1,
        ),
        (
            "10 MB of large kernels",
            copies_of(&finished, "sha256_default", 10_000_000)?,
            1,
        ),
    ] {
        let driver = cold(&module, rounds, |text| {
            Ok(cust::module::Module::from_ptx(text, &[])?)
        })?;
        let passes = cold(&module, rounds, |text| Ok(cancel_ptx::finish(text)?))?;
        let whole = cold(&module, rounds, |text| {
            Ok(rig::Module::from_ptx(text, &[])?)
        })?;
        results.figure(format!("loading {what}: the driver alone"), driver, "ms");
        results.figure(
            format!("loading {what}: our passes, over that"),
            passes / driver,
            "x",
        );
        results.figure(
            format!("loading {what}: from_ptx, over that"),
            whole / driver,
            "x",
        );
    }
    Ok(())
}
