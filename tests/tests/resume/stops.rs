//! Stops at random moments: by the clock on a GPU, and at a seeded poll on the CPU executor.

use std::ops::Range;
use std::time::Duration;

use cancel_host::{Job, Outcome, Result};
use fastrand::Rng;
use rig::{DeviceBuffer, Stream};

/// Dynamic shared memory that nobody uses. It lets an SM hold only a few blocks, so that a small
/// grid takes many waves.
pub const BALLAST: u32 = 40 << 10;

/// Where a stop may fall. A GPU goes by `time`, and the CPU executor by the rest.
#[derive(Clone)]
#[allow(dead_code, reason = "each side reads its own fields")]
pub struct Window {
    pub time: Duration,
    pub launches: u32,
    pub blocks: Range<u64>,
    pub threads: u32,
    pub polls: u32,
}

impl Window {
    /// For one launch in which only the first thread of each block polls, and only at its entry.
    pub fn at_entries(micros: u64, blocks: Range<u64>) -> Self {
        Self {
            time: Duration::from_micros(micros),
            launches: 1,
            blocks,
            threads: 1,
            polls: 1,
        }
    }

    /// For one launch whose `threads` poll in loops too.
    pub fn in_loops(micros: u64, blocks: Range<u64>, threads: u32) -> Self {
        Self {
            threads,
            polls: 4,
            ..Self::at_entries(micros, blocks)
        }
    }

    /// Runs what `launch` queues as a job, and tries to stop it. It may complete all the same.
    pub fn stop<'s>(
        &self,
        stream: &'s Stream,
        random: &mut Rng,
        launch: impl FnOnce(&Job<'s>) -> Result<()>,
    ) -> Result<Outcome> {
        #[cfg(feature = "gpu")]
        return run(stream, |job| {
            launch(job)?;
            cancel_tests::spin_for(self.time.mul_f64(random.f64()));
            job.cancel();
            Ok(())
        });
        #[cfg(not(feature = "gpu"))]
        {
            use cancel_host::cpu::{Settings, StopAt};
            let mut settings = Settings::default();
            (settings.seed, settings.strip) = (random.u64(..), 1);
            settings.stop_at = Some(StopAt {
                launch: random.u32(..self.launches),
                block: random.u64(self.blocks.clone()),
                thread: random.u32(..self.threads),
                poll: random.u32(..self.polls),
            });
            stream.configure(settings);
            let outcome = run(stream, launch);
            stream.configure(Settings::default());
            outcome
        }
    }
}

/// Runs what `launch` queues as a job.
pub fn run<'s>(stream: &'s Stream, launch: impl FnOnce(&Job<'s>) -> Result<()>) -> Result<Outcome> {
    let job = Job::new(stream)?;
    launch(&job)?;
    job.wait()
}

/// As [`run`], for a job that nothing stops.
pub fn complete<'s>(stream: &'s Stream, launch: impl FnOnce(&Job<'s>) -> Result<()>) -> Result<()> {
    assert_eq!(run(stream, launch)?, Outcome::Completed);
    Ok(())
}

/// Repeats `round` until it has said `wanted` times that its stop took effect.
pub fn until_stopped(wanted: u32, mut round: impl FnMut(&mut Rng) -> Result<bool>) -> Result<()> {
    let mut random = Rng::with_seed(wanted.into());
    let mut stopped = 0;
    for _ in 0..100 * wanted {
        stopped += u32::from(round(&mut random)?);
        if stopped == wanted {
            return Ok(());
        }
    }
    panic!("only {stopped} of {} stops took effect", 100 * wanted);
}

/// Runs `test` with a stop at each of its polls in turn, two blocks being resident.
#[cfg(not(feature = "gpu"))]
pub fn sweep(test: impl FnMut(&Stream) -> Result<()>) -> Result<usize> {
    let settings = cancel_host::cpu::Settings {
        resident_blocks: 2,
        ..Default::default()
    };
    let stops = cancel_host::cpu::sweep(settings, test)?;
    assert!(stops > 0, "the kernel never polls");
    Ok(stops)
}

pub fn zeros(len: u32) -> Result<DeviceBuffer<u32>> {
    let zeros = DeviceBuffer::from_slice(&vec![0; len as usize])?;
    Ok(zeros)
}
