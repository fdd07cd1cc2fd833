//! What the block report, progress and time slices add to an unstopped run.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cancel_host::{Blocks, Job, Outcome, launch, launch_in_slices};

use crate::gpu::{Gpu, on_data};
use crate::results::Results;
use crate::timing::{calibrate, interleaved, micros, percent_over};

const BLOCKS: u32 = 50_000;
const BLOCK_US: f64 = 50.0;
const SLICE: Duration = Duration::from_millis(5);

pub fn measure(gpu: &Gpu, results: &mut Results) -> Result<()> {
    // Few blocks of this size are resident, so the run takes several slices.
    let threads = 1024;
    let waves =
        f64::from(BLOCKS) / f64::from(gpu.module.kernel("blocks_default")?.full_grid(threads, 0)?);
    let time = |method: &str, n: u32| {
        let kernel = gpu.module.kernel(&format!(
            "blocks_{}",
            if method == "sliced" { "whole" } else { method }
        ))?;
        let ledger = (method == "report")
            .then(|| Blocks::new(&kernel, BLOCKS))
            .transpose()?;
        let start = Instant::now();
        let job = Job::<()>::new(&gpu.stream)?;
        match &ledger {
            Some(ledger) => on_data!(
                gpu,
                launch!(job, kernel<<<BLOCKS, threads, 0>>>),
                (n),
                ledger
            )?,
            None if method == "sliced" => on_data!(
                gpu,
                launch_in_slices!(SLICE, job, kernel<<<BLOCKS, threads, 0>>>),
                (n)
            )?,
            None => on_data!(gpu, launch!(job, kernel<<<BLOCKS, threads, 0>>>), (n))?,
        }
        ensure!(job.wait()? == Outcome::Completed, "{method} was cut");
        Ok(micros(start))
    };
    let n = calibrate(waves * BLOCK_US, |n| time("default", n))?;
    let times = interleaved(
        &["default", "report", "progress", "whole", "sliced"],
        21,
        |method| time(method, n),
    )?;
    results.figure(
        "50,000 blocks of about 50 us, with the default options",
        times[0] / 1000.0,
        "ms",
    );
    results.figure(
        "the block report adds",
        percent_over(times[1], times[0]),
        "%",
    );
    results.figure("progress adds", percent_over(times[2], times[0]), "%");
    results.figure(
        "stop = between_blocks adds",
        percent_over(times[3], times[0]),
        "%",
    );
    results.figure(
        "5 ms slices add to that",
        percent_over(times[4], times[3]),
        "%",
    );
    Ok(())
}
