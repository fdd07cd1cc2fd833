//! The control block that host and device share. `stop.rs` states its invariants.

use core::ptr::null_mut;

use crate::options::KernelOptions;

/// Changes whenever the control block, the marks or the protocol do.
pub const PROTOCOL: u32 = 2;

/// The largest result, in bytes.
pub const MAX_RESULT: usize = 4096;

/// Every job has room for a result of so many bytes.
pub const SMALL_RESULT: usize = 128;

/// What [`cancellable`](crate::cancellable) appends to a kernel's exported name.
pub const SYMBOL_SUFFIX: &str = "__cancellable";

/// The hidden last parameter, which `cancel-ptx` adds to a kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub device: *mut DeviceWords,
    pub host: *mut HostRecord,
    /// One byte per block (see [`ledger`]), or null.
    pub ledger: *mut u8,
    /// The value that means "this job" in [`DeviceWords`]. Never zero.
    pub epoch: u32,
    /// Which of the job's kernels this is, for failure reports.
    pub kernel: u32,
    pub options: KernelOptions,
    /// Where the job's bell lies in the module's table of them, in bytes.
    pub bell: u32,
    /// The threads in a block.
    pub block_size: u32,
    pub pace: Pace,
    /// The tick until which the host's own look at the signal, before the launch, is recent.
    pub trusted_until: u32,
    /// Tells a whole step from the one before it. Even, and never zero.
    pub step_ticket: u32,
    /// How many whole steps will have run once this one has.
    pub step_count: u32,
    /// When to stop starting blocks, counted from the first; zero for never.
    pub slice_ns: u32,
    /// Nonzero if the ledger holds an earlier launch's marks, and its finished blocks are skipped.
    pub resumes: u32,
    /// In a sweep, one more than the number of the thread that stops the job, counted over the grid. Else zero.
    pub stopper: u32,
    /// The size of the job's result type, in bytes.
    pub result_bytes: u32,
}

impl Launch {
    /// Belongs to no job.
    pub const NONE: Self = Self {
        device: null_mut(),
        host: null_mut(),
        ledger: null_mut(),
        epoch: 1,
        kernel: 0,
        options: KernelOptions::empty(),
        bell: 0,
        block_size: 0,
        pace: Pace {
            period: 0,
            first_delay: 0,
            sample: Sample::NONE,
            strip: 0,
            short_strip: 0,
        },
        trusted_until: 0,
        step_ticket: 0,
        step_count: 0,
        slice_ns: 0,
        resumes: 0,
        stopper: 0,
        result_bytes: 0,
    };
}

/// How often a launch looks for a stop. The host works it out from the poll interval and the grid.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// The clock cycles between a thread's polls. A multiple of [`Pace::STEP`].
    pub period: u32,
    /// A thread's first poll is due after this many cycles, plus a share of the period that
    /// differs from block to block.
    pub first_delay: u32,
    /// Most blocks trust their SM's cache at their entry. These ask the job, which keeps a grid of
    /// short blocks stoppable without the doorbell.
    pub sample: Sample,
    /// The work between two gates in a loop that also reads its bell, in [`Pace::STRIP_UNIT`]s.
    pub strip: u16,
    /// The same for code that reads its bell only at gates.
    pub short_strip: u16,
}

impl Pace {
    /// The instructions in one unit of a strip.
    pub const STRIP_UNIT: u32 = 16;
    /// A deadline counts in steps of so many cycles. Its lower bits hold [`Launch::bell`].
    pub const STEP: u32 = 4 * BELLS as u32;
    /// No poll is due more than this many cycles ahead. A later time is one that has passed.
    pub const HORIZON: u32 = 1 << 23;
}

/// The blocks for which the sum of the three coordinates has `value` in the bits of `mask`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub mask: u32,
    pub value: u32,
}

impl Sample {
    pub const NONE: Self = Self { mask: 0, value: 1 };
    pub const FIRST_BLOCK: Self = Self { mask: !0, value: 0 };
    pub const ONE_IN_64: Self = Self { mask: 63, value: 0 };

    #[inline(always)]
    pub fn has(self, [x, y, z]: [u32; 3]) -> bool {
        x.wrapping_add(y + z) & self.mask == self.value
    }
}

/// A tick is so many bits of the GPU's clock in nanoseconds. 32 bits of ticks last for years.
pub const TICK_BITS: u32 = 16;
/// For how many ticks a look at the host's signal lets blocks start.
pub const LOOK_LASTS: u32 = 12;

/// How many bells a module's table has. A bell is a word of constant memory that is zero, until the
/// host sets all its bits to send every thread that reads it to the slow path.
pub const BELLS: usize = 64;

/// What the threads of a block share, in the few kernels that need it.
#[repr(C)]
#[derive(Default)]
pub struct BlockWords {
    /// Nonzero once a thread of the block was cut.
    pub cut: u32,
    /// Under the `block` option, the clock at the block's last poll. Only the CPU executor keeps it here.
    pub polled_at: u32,
    /// Stand-ins for the barriers that have a thread count. Only kernels that use those have them.
    pub barriers: [u32; 16],
}

// SAFETY: the pointers name a control block, whose words all threads may access.
unsafe impl Send for Launch {}
// SAFETY: as for `Send`.
unsafe impl Sync for Launch {}

/// A job's words in device memory. A flag is set when it equals the job's epoch, so the next job
/// starts clean without a write.
#[repr(C, align(128))]
pub struct DeviceWords {
    /// The host's copy of its signal. It is set when it equals the epoch plus `replays`.
    pub rung: u32,
    /// Counts the replays of a graph for which the doorbell rang. A graph has one epoch for all its replays.
    pub replays: u32,
    /// The tick until which the latest look at the host's signal is recent.
    pub trusted_until: u32,
    /// The first of the flags, which end at `counters`. A graph or a time slice clears them.
    pub stopped: u32,
    /// When the host's signal is next to be read.
    pub relay_due: u32,
    /// The low half of the epoch, above the number of relays in a row that used plain loads.
    pub plain_relays: u32,
    pub cut_claim: u32,
    pub found_claim: u32,
    pub failure_claim: u32,
    pub abort_claim: u32,
    /// The host has signalled, and the next whole step must not run.
    pub pending: u32,
    /// The latest whole step's ticket, plus one if it runs.
    pub step: u32,
    /// When the time slice began; zero before.
    pub slice_start: u32,
    pub counters: Counters,
}

/// In a cache line of their own, so that adding to them does not delay polls.
#[repr(C, align(128))]
pub struct Counters {
    pub progress: u64,
    /// What a cooperative launch gets in the place of the driver's workspace for its grid barrier. A cut may
    /// leave that in any state, and the driver does not promise to clear its own.
    pub grid_workspace: [u32; GRID_WORKSPACE_WORDS],
}

/// CUDA 13 uses two.
pub const GRID_WORKSPACE_WORDS: usize = 16;

/// A job's record in pinned host memory. Of its value, only as much as the job's result needs is there.
#[repr(C, align(128))]
pub struct HostRecord {
    /// Nonzero once the host wants a stop. The only word that the host writes under a kernel.
    pub signal: u32,
    /// The tick of a recent look at that, from which the host learns the GPU's time.
    pub tick: u32,
    /// In a sweep, how many polls the stopper passes before it stops the job.
    pub stop_after: u32,
    pub status: Status,
    pub verdicts: Verdicts,
}

/// Each is written by the one thread that claims it, and is valid if its flag in [`Status`] is set.
#[repr(C)]
pub struct Verdicts {
    pub failure: FailureSite,
    pub abort: FailureSite,
    pub value: Value,
}

/// What the device has to tell. All zero when a job starts.
#[repr(C, align(64))]
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Status {
    /// Nonzero if a thread left early.
    pub cut: u32,
    /// One more than the size of the value found, or zero.
    pub found: u32,
    pub failed: u32,
    pub aborted: u32,
    pub steps: u32,
    /// In a sweep, how many polls the stopper has come to.
    pub polls: u32,
    pub progress: u64,
}

/// Where a thread failed.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FailureSite {
    pub code: u32,
    pub kernel: u32,
    pub line: u32,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    /// The length of the whole file name, of which `file` holds as much of the end as fits.
    pub file_len: u32,
    pub file: [u8; 216],
}

#[repr(C, align(128))]
pub struct Value(pub [u8; MAX_RESULT]);

/// A block's byte in the ledger. Zero means that it finished: only the stop path writes.
pub mod ledger {
    /// The low bits count the warps that never started. If all are counted, neither did the block.
    pub const UNSTARTED_WARPS: u8 = 0x3f;
    /// A thread left after it had started.
    pub const CUT: u8 = 0x80;
}

/// The address of a field of the control block.
macro_rules! field {
    ($base:expr, $type:ident . $($field:tt).+) => {
        $base.wrapping_byte_add(core::mem::offset_of!($crate::control::$type, $($field).+)).cast()
    };
}
pub(crate) use field;
