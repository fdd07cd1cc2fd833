//! How often a launch looks for a stop.

use cancel_device::control::{Pace, Sample};

use crate::backend::Chip;

/// About how long code runs between two gates, where it reads its bell only at those.
const SHORT_STRIP_NS: u64 = 5_000;
/// On a full chip a strip has at least this weight. There, warps speed up as others leave.
const SHORTEST_STRIP: u64 = 1024;
/// A strip is meant to take this share of the poll interval, since weights can be several times off.
const STRIPS_PER_INTERVAL: u64 = 6;
/// Longer strips than of this weight gain nothing.
const LONGEST_STRIP: u64 = 16_384;
/// A warp that has its scheduler to itself still waits this many cycles for most results.
const LONE_CYCLES_PER_INSTRUCTION: u64 = 4;
const SCHEDULERS_PER_SM: u64 = 4;

/// Polls are costly, so they are rare, and the host rings the doorbell for a cancel. But it rings for a
/// `finish!` or `fail!` only while a thread waits for the job, so kernels that have those poll more often.
pub fn default_interval_ns(has_verdict: bool) -> u32 {
    if has_verdict { 25_000 } else { 250_000 }
}

pub struct Grid {
    pub blocks: u64,
    /// How many of them the device holds at once.
    pub resident_blocks: u32,
    pub block_size: u32,
    /// It is the job's first launch, just before which the host has looked at the signal.
    pub is_first: bool,
}

pub fn pace(interval_ns: u32, chip: Chip, grid: &Grid) -> Pace {
    let cycles = |nanos: u64| nanos * u64::from(chip.cycles_per_us) / 1000;
    let period = cycles(interval_ns.into()).min(u64::from(Pace::HORIZON / 2));
    let resident = grid.blocks.min(grid.resident_blocks.into());
    let warps_per_sm =
        resident.div_ceil(chip.multiprocessors.into()) * u64::from(grid.block_size.div_ceil(32));
    let cycles_per_instruction = warps_per_sm
        .div_ceil(SCHEDULERS_PER_SM)
        .max(LONE_CYCLES_PER_INSTRUCTION);
    let strip = |cycles: u64| {
        ((cycles / cycles_per_instruction).min(LONGEST_STRIP) / u64::from(Pace::STRIP_UNIT)).max(1)
            as u16
    };
    let is_one_wave = resident == grid.blocks;
    Pace {
        period: (period as u32).next_multiple_of(Pace::STEP),
        // A short run then never polls. Blocks that start later may end within one period, so they poll sooner.
        first_delay: if is_one_wave { period as u32 / 4 } else { 0 },
        sample: match (is_one_wave, grid.is_first) {
            (false, _) => Sample::ONE_IN_64,
            (true, false) => Sample::FIRST_BLOCK,
            (true, true) => Sample::NONE,
        },
        strip: strip(
            cycles(SHORT_STRIP_NS)
                .min(period)
                .max(period / STRIPS_PER_INTERVAL),
        ),
        short_strip: strip(
            cycles(SHORT_STRIP_NS)
                .max(SHORTEST_STRIP * cycles_per_instruction)
                .min(period),
        ),
    }
}
