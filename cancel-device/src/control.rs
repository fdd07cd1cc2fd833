//! The control block that host and device share. `stop.rs` states its invariants.

use core::ptr::null_mut;

/// The largest result, in bytes.
pub const MAX_RESULT: usize = 4096;

/// More than any GPU's SMs are numbered up to. If two shared a stamp, they would only refresh more often.
pub const SM_STAMPS: usize = 256;

/// What [`cancellable`](crate::cancellable) appends to a kernel's exported name.
pub const SYMBOL_SUFFIX: &str = "__cancellable";

/// The hidden last parameter of a kernel. On a GPU it lies in constant memory and takes no register.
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
    pub timing: Timing,
    /// Blocks from `first_wave[0]` up to `first_wave[1]` start together, and do not refresh.
    pub first_wave: [u32; 2],
    /// Tells a whole step from the one before it. Even, and never zero.
    pub step_ticket: u32,
    /// How many whole steps will have run once this one has.
    pub step_count: u32,
    /// When to stop starting blocks, counted from the first; zero for never.
    pub slice_ns: u32,
    /// Nonzero if the ledger holds an earlier launch's marks, and its finished blocks are skipped.
    pub resumes: u32,
    /// Nonzero if relays copy the progress count to the host.
    pub reports_progress: u32,
}

impl Launch {
    /// Belongs to no job.
    pub const NONE: Self = Self {
        device: null_mut(),
        host: null_mut(),
        ledger: null_mut(),
        epoch: 1,
        kernel: 0,
        timing: Timing::new(0, 0, 0),
        first_wave: [0, 0],
        step_ticket: 0,
        step_count: 0,
        slice_ns: 0,
        resumes: 0,
        reports_progress: 0,
    };
}

/// All that follows from the poll interval. The host works it out, or each loop would hold it in registers.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// A strip that takes fewer clock cycles than this is lengthened a little.
    pub short: u32,
    /// One that takes longer than that by more than this is shortened.
    pub window: u32,
    /// One that takes fewer than this is lengthened a lot, and ends in no poll.
    pub tiny: u32,
    /// The time between polls in loops where threads meet: a power of two.
    pub beat: u32,
    /// For how many cycles an SM trusts its cached copy of the stop. With none, polls go past it.
    pub lease: u32,
    /// The nanoseconds from one relay's end to the next, plus [`Timing::RELAY_MARGIN`].
    pub relay_ahead: u32,
}

impl Timing {
    /// Stamps are dated back by this much, so that one written just after a thread read the clock
    /// does not look seconds old to it.
    pub const BACKDATE: u32 = 2048;
    /// For how many nanoseconds others wait for a warp that is relaying.
    pub const RELAY_HOLD: u32 = 8192;
    /// How far ahead `relay_due` can be, beyond the gap between relays.
    pub const RELAY_MARGIN: u32 = Self::RELAY_HOLD + 2 * Self::BACKDATE;

    /// For a launch that has this many `warps` resident.
    pub const fn new(interval_ns: u32, cycles_per_us: u32, warps: u64) -> Self {
        // So few can all read one word of the L2 cache, and have no other warps to hide a second load.
        const FEW_WARPS: u64 = 600;
        let long = (interval_ns as u64 * cycles_per_us as u64 / 1000) as u32;
        Self {
            short: long / 4 * 3,
            window: long / 4,
            beat: 1 << ((long + long / 16) | 1).ilog2(),
            tiny: long / 8,
            lease: if warps <= FEW_WARPS {
                0
            } else {
                long / 4 + Self::BACKDATE
            },
            relay_ahead: interval_ns / 8 + Self::RELAY_MARGIN,
        }
    }
}

// SAFETY: the pointers name a control block, whose words all threads may access.
unsafe impl Send for Launch {}
// SAFETY: as for `Send`.
unsafe impl Sync for Launch {}

/// A job's words in device memory. A flag is set when it equals the job's epoch, so the next job
/// starts clean without a write.
#[repr(C, align(128))]
pub struct DeviceWords {
    pub stopped: u32,
    /// When the host's signal is next to be read. Loaded together with `stopped`.
    pub relay_due: u32,
    pub found_claim: u32,
    pub failure_claim: u32,
    pub abort_claim: u32,
    /// The host has signalled, and the next whole step must not run.
    pub pending: u32,
    /// The latest whole step's ticket, plus one if it runs.
    pub step: u32,
    /// When the time slice began; zero before.
    pub slice_start: u32,
    pub progress: ProgressCount,
    /// For each SM, its clock when it last refreshed its cached copy of `stopped`.
    pub refreshed_at: [u32; SM_STAMPS],
}

/// In a cache line of its own, so that adding to it does not delay polls.
#[repr(C, align(128))]
pub struct ProgressCount(pub u64);

/// A job's record in pinned host memory.
#[repr(C, align(128))]
pub struct HostRecord {
    /// Nonzero once the host wants a stop. The only word that the host writes under a kernel.
    pub signal: u32,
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
        $crate::sys::unhoisted($base).wrapping_byte_add(core::mem::offset_of!($crate::control::$type, $($field).+)).cast()
    };
}
pub(crate) use field;
