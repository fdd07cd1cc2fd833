//! An endless kernel is stopped from another thread, and then by a deadline. Its stream lives on.

use std::thread;

use anyhow::{Result, bail, ensure};
use cancel_examples::{BLOCK, Gpu};
use cancel_host::{CancellationToken, Cause, Job, Outcome, launch};
use clap::Parser;
use rig::DeviceBuffer;

/// Estimates pi as well as it can in a given time, twice.
#[derive(Parser)]
struct Args {
    /// How long each estimate may take
    #[arg(default_value = "300ms")]
    time: humantime::Duration,
}

fn main() -> Result<()> {
    let time = Args::parse().time.into();
    let gpu = Gpu::first()?;

    let token = CancellationToken::new();
    let job = Job::new(&gpu.stream)?.cancel_on(&token);
    thread::spawn(move || {
        thread::sleep(time);
        token.cancel();
    });
    estimate(&gpu, job, Cause::Token)?;

    estimate(&gpu, Job::new(&gpu.stream)?.timeout(time), Cause::Timeout)
}

fn estimate(gpu: &Gpu, job: Job, expected: Cause) -> Result<()> {
    let Gpu { module, stream, .. } = gpu;
    let throw_darts = module.kernel("throw_darts")?;
    let grid = throw_darts.full_grid(BLOCK, 0)?;
    let scores = DeviceBuffer::from_slice(&vec![[0u64; 2]; (grid * BLOCK) as usize])?;
    // SAFETY: each thread has a score, and the job ends on the next line.
    unsafe { launch!(job, throw_darts<<<grid, BLOCK, 0>>>(scores.as_device_ptr()))? };
    match job.wait()? {
        Outcome::Cancelled(why) if why.cause == expected => println!("Stopped: {why}"),
        other => bail!("the endless kernel ended as {other:?}"),
    }

    let job = Job::<[u64; 2]>::new(stream)?;
    // SAFETY: the argument is a slice, which outlives the job.
    unsafe { launch!(job, module.add_scores<<<1, 1, 0>>>(scores.as_device_ptr(), scores.len()))? };
    let total = job.wait()?;
    let scores = scores.as_host_vec()?;
    let [darts, hits] = [0, 1].map(|at| scores.iter().map(|score| score[at]).sum());
    ensure!(
        total == Outcome::Found([darts, hits]),
        "the next kernel gave {total:?}"
    );

    if darts == 0 {
        println!("  there was no time for a single dart");
    } else {
        let pi = 4.0 * hits as f64 / darts as f64;
        println!("  {darts} darts say that pi is {pi:.6}");
        // Twelve standard deviations.
        let error = (pi - std::f64::consts::PI).abs();
        ensure!(error < 20.0 / (darts as f64).sqrt(), "that is too far off");
    }
    Ok(())
}
