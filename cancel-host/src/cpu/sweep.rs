//! Stops a launch at each of its polls in turn.

use super::{Settings, Stream};
use crate::sweep::trying;

/// About a second of steps. No launch that is small enough to sweep comes near it.
const SWEEP_STEP_LIMIT: u64 = 10_000_000;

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
