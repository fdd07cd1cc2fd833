//! How the executor runs launches, and where it stops them.

use std::time::Duration;

use super::Stream;
use crate::sweep::{StopAt, trying};

/// About a second of steps. No launch that is small enough to sweep comes near it.
const SWEEP_STEP_LIMIT: u64 = 10_000_000;

/// How a [`Stream`] runs its launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Decides the order in which threads run.
    pub seed: u64,
    /// How many blocks run at once. The default is 4, and `Kernel::full_grid` always assumes it.
    pub resident_blocks: u32,
    /// How many loop heads a thread passes between two polls. The default is 64.
    pub strip: u32,
    /// How often threads may take turns in one launch before it counts as stuck. The default is no limit.
    pub step_limit: u64,
    /// How long one turn of a thread may last. Loops in plain functions do not end it. The default is 20 s.
    pub stall_limit: Duration,
    /// Where to stop the job.
    pub stop_at: Option<StopAt>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            seed: 0,
            resident_blocks: 4,
            strip: 64,
            step_limit: u64::MAX,
            stall_limit: Duration::from_secs(20),
            stop_at: None,
        }
    }
}

/// Runs `test` once unstopped, and then once for every poll of every thread, with the job stopped
/// at that poll. Loops poll as often as they can. Returns how many stops were tried.
///
/// `test` launches on the stream that it is given, waits, and checks what was written. Unless
/// `settings` has a step limit, one is set, so that a stop that leaves a thread spinning is an error.
pub fn sweep(
    settings: Settings,
    mut test: impl FnMut(&Stream) -> crate::Result<()>,
) -> crate::Result<usize> {
    let settings = Settings {
        strip: 1,
        stop_at: None,
        step_limit: match settings.step_limit {
            u64::MAX => SWEEP_STEP_LIMIT,
            limit => limit,
        },
        ..settings
    };
    let stream = Stream::new();
    let polls = stream.configure_and_log(settings);
    test(&stream)?;
    stream.synchronize()?;
    let stops: Vec<_> = polls.try_iter().collect();
    for &stop in &stops {
        let settings = Settings {
            stop_at: Some(stop),
            ..settings
        };
        stream.configure(settings);
        trying(settings, || {
            test(&stream).and_then(|()| stream.synchronize())
        })?;
    }
    Ok(stops.len())
}
