//! How the executor runs launches, and where it stops them.

use super::Stream;

/// How a [`Stream`] runs its launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Decides the order in which threads run.
    pub seed: u64,
    /// How many blocks run at once. The default is 4.
    pub resident_blocks: u32,
    /// About how many iterations a loop runs between polls, once it has found its pace. The default is 64.
    pub strip: u32,
    /// How often threads may take turns in one launch before it counts as stuck. The default is no limit.
    pub step_limit: u64,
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
            stop_at: None,
        }
    }
}

/// One poll of one thread, at which the job is stopped as if a cancel had just arrived. All four
/// count from zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StopAt {
    /// Among the stream's launches since it was configured.
    pub launch: u32,
    /// The block's number in its grid.
    pub block: u64,
    /// The thread's number in its block.
    pub thread: u32,
    /// Among the thread's polls, of which the entry's is the first.
    pub poll: u32,
}

/// Runs `test` once unstopped, and then once for every poll of every thread, with the job stopped
/// at that poll. Loops poll as often as they can. Returns how many stops were tried.
///
/// `test` launches on the stream that it is given, waits, and checks what was written.
pub fn sweep(
    settings: Settings,
    mut test: impl FnMut(&Stream) -> crate::Result<()>,
) -> crate::Result<usize> {
    /// Says where the stop was if the test fails.
    struct Trying(Option<StopAt>);
    impl Drop for Trying {
        fn drop(&mut self) {
            if let Some(stop) = self.0 {
                eprintln!("the sweep failed with `strip: 1` and {stop:?}");
            }
        }
    }
    let settings = Settings {
        strip: 1,
        stop_at: None,
        ..settings
    };
    let stream = Stream::new();
    let polls = stream.configure_and_log(settings);
    test(&stream)?;
    stream.synchronize()?;
    let stops: Vec<_> = polls.try_iter().collect();
    for &stop in &stops {
        let mut trying = Trying(Some(stop));
        stream.configure(Settings {
            stop_at: Some(stop),
            ..settings
        });
        test(&stream)?;
        stream.synchronize()?;
        trying.0 = None;
    }
    Ok(stops.len())
}
