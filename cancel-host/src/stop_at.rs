//! Where a test wants its job stopped.

/// One poll of one thread, at which the job is stopped as if a cancel had just arrived. All four
/// count from zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StopAt {
    /// Among the job's launches. On the CPU executor, among the stream's since it was configured.
    pub launch: u32,
    /// The block's number in its grid.
    pub block: u64,
    /// The thread's number in its block.
    pub thread: u32,
    /// Among the thread's polls. The CPU executor counts the one at the entry, and a GPU does not.
    pub poll: u32,
}
