//! How the executor runs launches, and where it stops them.

use std::time::Duration;

use crate::StopAt;

/// How a [`Stream`](super::Stream) runs its launches.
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
