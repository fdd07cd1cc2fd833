//! Stops each pattern at every one of its polls, on the CPU executor.

use anyhow::{Result, ensure};
use cancel_host::cpu::{self, Module, Settings, Stream};
use cancel_host::{Error, Job};

use crate::patterns::{self, Pattern};
use crate::trial::{Reach, Size, Trial};

/// Returns how many launches were cut midway.
fn sweep(pattern: &Pattern, seed: u64, size: Size) -> Result<usize> {
    let kernel = Module::new().kernel(pattern.kernel)?;
    let mut trial = Trial::new(pattern, &kernel, size)?;
    let settings = Settings {
        seed,
        ..Settings::default()
    };
    let (mut midway, mut failure) = (0, None);
    let swept = cpu::sweep(settings, |stream| {
        let job = Job::new(stream)?;
        match trial.launch(&job).and_then(|()| trial.check(job.wait())) {
            Ok(reach) => midway += usize::from(reach == Reach::Midway),
            Err(error) => return Err(Error::Invalid(failure.insert(error).to_string())),
        }
        Ok(())
    });
    failure.map_or(Ok(()), Err)?;
    swept?;
    Ok(midway)
}

/// Each with a seed of its own.
const SIZES: [Size; 3] = [
    Size {
        blocks: 1,
        rounds: 3,
        work: 3,
    },
    Size {
        blocks: 2,
        rounds: 1,
        work: 4,
    },
    Size {
        blocks: 2,
        rounds: 2,
        work: 2,
    },
];

#[test]
fn a_stop_at_any_poll_makes_nothing_up() -> Result<()> {
    patterns::each(patterns::all(), |pattern| {
        (0..).zip(SIZES).try_for_each(|(seed, size)| {
            let midway = sweep(pattern, seed, size)?;
            ensure!(
                midway >= pattern.live.len(),
                "only {midway} launches were cut midway"
            );
            Ok(())
        })
    })
}

/// A sweep has strips of one iteration. Longer ones take other paths, which differ between threads.
#[test]
fn a_full_run_is_right_at_any_pace() -> Result<()> {
    patterns::each(patterns::all(), |pattern| {
        let (kernel, stream) = (Module::new().kernel(pattern.kernel)?, Stream::new());
        let mut trial = Trial::new(
            pattern,
            &kernel,
            Size {
                blocks: 2,
                rounds: 4,
                work: 40,
            },
        )?;
        let mut settings = Settings::default();
        for strip in [2, 8, 16, 32, 48, 64, 96, 256] {
            (settings.strip, settings.seed) = (strip, strip.into());
            stream.configure(settings);
            let job = Job::new(&stream)?;
            trial.launch(&job)?;
            ensure!(trial.check(job.wait())? == Reach::End);
        }
        Ok(())
    })
}
