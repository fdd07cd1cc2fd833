//! Cancels each pattern at random moments.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use cancel_host::Job;
use cancel_tests::{Bench, rounds, spin_for};
use rig::{Kernel, Stream, sized};

use crate::patterns::{self, Pattern};
use crate::trial::{Reach, Size, Trial};

/// A launch's work should take this long, beyond the time of a nearly empty launch.
const BUSY: Duration = Duration::from_micros(50);
const MOST_WORK: u32 = 20_000;
/// Enough for a launch to poll through its SMs' caches, as one that fills a GPU does.
const FILLERS: u32 = sized(63, 1);
/// From this many cancels on, a fair share must hit.
const MANY: u32 = 1000;
/// A launch is timed this often.
const TIMINGS: u32 = 3;
const SIZE: Size = Size {
    blocks: 4,
    rounds: 6,
    work: sized(200, 40),
};

/// Runs it uncancelled, and returns how long that took after the launch.
fn time(stream: &Stream, trial: &mut Trial) -> Result<Duration> {
    let mut least = Duration::MAX;
    for _ in 0..TIMINGS {
        let job = Job::new(stream)?;
        trial.launch(&job)?;
        let start = Instant::now();
        let outcome = job.wait();
        least = least.min(start.elapsed());
        ensure!(trial.check(outcome).context("uncancelled")? == Reach::End);
    }
    Ok(least)
}

/// Adds work until a launch is long enough to be hit, however fast the device is.
fn calibrate(stream: &Stream, pattern: &Pattern, kernel: &Kernel) -> Result<Size> {
    let mut size = Size { work: 2, ..SIZE };
    let idle = time(stream, &mut Trial::new(pattern, kernel, size)?)?;
    loop {
        size.work += size.work / 2;
        let took = time(stream, &mut Trial::new(pattern, kernel, size)?)?;
        if took > idle + BUSY.max(idle / 2) || size.work >= MOST_WORK {
            return Ok(size);
        }
    }
}

fn cancel_often(bench: &Bench, pattern: &Pattern) -> Result<()> {
    let (kernel, stream) = (bench.module.kernel(pattern.kernel)?, bench.device.stream()?);
    let cancels = rounds(if pattern.is_variant { MANY } else { 10_000 }, 3);
    let size = match cancels {
        MANY.. => calibrate(&stream, pattern, &kernel)?,
        _ => SIZE,
    };
    let mut trial = Trial::new(pattern, &kernel, size)?;
    let before = Instant::now();
    let full = time(&stream, &mut trial)?;
    let whole = before.elapsed() / TIMINGS;
    bench.note_progress();
    let mut random = fastrand::Rng::with_seed(1);
    let (mut midway, start) = (0, Instant::now());
    for round in 0..cancels {
        let interval = Duration::from_micros(1 << random.u32(0..4));
        let job = Job::new(&stream)?.poll_interval(interval)?;
        let share = 0.8 * random.f64();
        // Under compute-sanitizer a launch may block until it ends, so a timer cancels it.
        let job = match cancels {
            MANY.. => job,
            _ => job.timeout(whole.mul_f64(share)),
        };
        trial.launch_among(&job, round % 2 * FILLERS)?;
        if cancels >= MANY {
            spin_for(full.mul_f64(share));
            job.cancel();
        }
        let reach = trial
            .check(job.wait())
            .with_context(|| format!("cancel {round}"))?;
        midway += u32::from(reach == Reach::Midway);
    }
    println!(
        "  {midway} of {cancels} cut midway, in {:.1?}; a full run takes {full:.0?}",
        start.elapsed()
    );
    ensure!(
        cancels < MANY || midway >= cancels / 5,
        "only {midway} of {cancels} launches were cut midway"
    );
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn cancels_at_random_moments_make_nothing_up() -> Result<()> {
    let bench = Bench::open()?;
    patterns::each(patterns::all(), |pattern| cancel_often(&bench, pattern))
}
