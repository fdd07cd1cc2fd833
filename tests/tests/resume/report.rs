//! The block report, set beside what the blocks themselves wrote.

use cancel_host::{BlockReport, Blocks, Dim3, Job, Outcome, Result, launch};
use cancel_tests::{Bench, rounds};
use rig::{DeviceBuffer, Kernel};

use crate::stops::{BALLAST, Window, complete, run, until_stopped};

fn count(dim: Dim3) -> u32 {
    dim.0.iter().product()
}

/// A launch whose blocks count their threads that started, and those that ended.
struct Signed<'k> {
    kernel: &'k Kernel<'k>,
    grid: Dim3,
    block: Dim3,
    records: DeviceBuffer<[u32; 3]>,
    blocks: Blocks,
}

impl<'k> Signed<'k> {
    fn new(kernel: &'k Kernel<'k>, grid: Dim3, block: Dim3) -> Result<Self> {
        let records = DeviceBuffer::from_slice(&vec![[0; 3]; count(grid) as usize])?;
        let blocks = Blocks::new(kernel, grid)?;
        Ok(Self {
            kernel,
            grid,
            block,
            records,
            blocks,
        })
    }

    fn launch(&self, job: &Job, rounds: u32) -> Result<()> {
        let Self {
            kernel,
            grid,
            block,
            records,
            blocks,
        } = self;
        unsafe {
            launch!(*job, kernel<<<*grid, *block, BALLAST>>>(records.as_device_ptr(), rounds), blocks)
        }
    }

    fn checked_report(&self, outcome: Outcome) -> Result<BlockReport> {
        let report = self.blocks.report()?;
        let (mut finished, mut cut, mut not_started) = (Vec::new(), Vec::new(), Vec::new());
        for (number, [started, ended, _]) in (0..).zip(self.records.as_host_vec()?) {
            match started {
                0 => not_started.push(number),
                _ if ended == count(self.block) => finished.push(number),
                _ => cut.push(number),
            }
        }
        let reported = [&report.finished, &report.cut, &report.not_started];
        assert_eq!(
            reported.map(|blocks| Vec::from_iter(blocks.iter())),
            [finished, cut, not_started],
            "{:?} in a grid of {:?}, blocks of {:?}",
            self.kernel,
            self.grid,
            self.block
        );
        assert_eq!(report.is_complete(), outcome == Outcome::Completed);
        Ok(report)
    }
}

/// Returns how many blocks finished, were cut and never started, over all stopped launches.
fn matches_at_random_stops(kernel: &str, stops: u32) -> Result<[u64; 3]> {
    const SIZES: [[u32; 3]; 8] = [
        [1, 1, 1],
        [31, 1, 1],
        [33, 1, 1],
        [11, 3, 2],
        [64, 1, 1],
        [3, 3, 63],
        [250, 1, 1],
        [32, 32, 1],
    ];
    let bench = Bench::open()?;
    let kernel = bench.module.kernel(kernel)?;
    let mut totals = [0; 3];
    until_stopped(stops, |random| {
        let most = rig::sized([60, 12, 8], [4, 3, 2]);
        let grid = Dim3(most.map(|most| random.u32(most / 3 + 1..=most)));
        let block = Dim3(SIZES[random.usize(..rig::sized(8, 4))]);
        let blocks = 0..count(grid).into();
        let window = match kernel.name() {
            "ledger_between_blocks" => Window::at_entries(100, blocks),
            _ => Window::in_loops(100, blocks, count(block)),
        };
        let signed = Signed::new(&kernel, grid, block)?;
        let launch = |job: &Job| signed.launch(job, rig::sized(3000, 9));
        let report = signed.checked_report(window.stop(&bench.stream, random, launch)?)?;
        if !report.is_complete() {
            totals[0] += report.finished.len();
            totals[1] += report.cut.len();
            totals[2] += report.not_started.len();
        }
        Ok(!report.is_complete())
    })?;
    Ok(totals)
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn report_matches_the_blocks_over_1000_random_stops() -> Result<()> {
    let totals = matches_at_random_stops("ledger_plain", rounds(1000, 1000))?;
    assert!(!totals.contains(&0), "a fate never came up: {totals:?}");
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn report_matches_blocks_that_have_barriers() -> Result<()> {
    for kernel in ["ledger_barrier", "ledger_block", "ledger_repeatable"] {
        let totals = matches_at_random_stops(kernel, rounds(1000, 150))?;
        assert!(
            !totals.contains(&0),
            "a fate never came up in {kernel}: {totals:?}"
        );
    }
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn stop_between_blocks_cuts_none() -> Result<()> {
    let [finished, cut, _] = matches_at_random_stops("ledger_between_blocks", rounds(1000, 150))?;
    assert!(finished > 0);
    assert_eq!(cut, 0);
    Ok(())
}

const REPORTING: [&str; 6] = [
    "ledger_plain",
    "ledger_barrier",
    "ledger_block",
    "ledger_repeatable",
    "ledger_between_blocks",
    "ledger_between_launches",
];

#[test]
#[cfg(not(feature = "gpu"))]
fn report_matches_the_blocks_after_a_stop_at_any_poll() -> Result<()> {
    let bench = Bench::open()?;
    for name in REPORTING {
        let kernel = bench.module.kernel(name)?;
        crate::stops::sweep(|stream| {
            let signed = Signed::new(&kernel, (1, 1, 3).into(), (17, 2).into())?;
            signed
                .checked_report(run(stream, |job| signed.launch(job, 3))?)
                .map(drop)
        })?;
    }
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn launch_queued_behind_a_stop_reports_that_nothing_ran() -> Result<()> {
    let bench = Bench::open()?;
    let hold = bench.module.kernel("resume_hold")?;
    for name in REPORTING {
        let kernel = bench.module.kernel(name)?;
        for threads in [1, 33, 1024] {
            let signed = Signed::new(&kernel, (3, 2).into(), threads.into())?;
            let outcome = run(&bench.stream, |job| {
                unsafe { launch!(*job, hold<<<1, 1, 0>>>())? };
                signed.launch(job, 1)?;
                job.cancel();
                Ok(())
            })?;
            assert_eq!(
                signed.checked_report(outcome)?.to_string(),
                "did not run: 0..6"
            );
        }
    }
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn unstopped_launch_reports_every_block_finished() -> Result<()> {
    let bench = Bench::open()?;
    for name in REPORTING {
        let kernel = bench.module.kernel(name)?;
        let signed = Signed::new(&kernel, (5, 3, 2).into(), 40.into())?;
        assert_eq!(signed.blocks.report()?.to_string(), "did not run: 0..30");
        complete(&bench.stream, |job| signed.launch(job, 10))?;
        let report = signed.checked_report(Outcome::Completed)?;
        assert_eq!(report.to_string(), "finished: 0..30");
        assert_eq!(report.index_of(23), [3, 1, 1]);
    }
    Ok(())
}

/// 100 million blocks on a GPU. On the CPU executor, just enough to be read in two pieces.
#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn report_is_right_for_a_huge_grid() -> Result<()> {
    let bench = Bench::open()?;
    let kernel = bench.module.kernel("ledger_finish")?;
    let grid = Dim3(rig::sized([1000, 1000, 100], [130, 100, 81]));
    let last: u32 = rig::sized(61_234_567, 1_050_001);
    let visits = DeviceBuffer::from_slice(&vec![0u8; count(grid) as usize])?;
    let blocks = Blocks::new(&kernel, grid)?;
    let outcome = run(&bench.stream, |job| unsafe {
        launch!(*job, kernel<<<grid, 1, 0>>>(visits.as_device_ptr(), last), &blocks)
    })?;
    assert_eq!(outcome, Outcome::Found(()));

    let (report, visits) = (blocks.report()?, visits.as_host_vec()?);
    assert_eq!(Vec::from_iter(report.cut.iter()), [u64::from(last)]);
    assert_eq!(
        report.finished.len() + 1 + report.not_started.len(),
        u64::from(count(grid))
    );
    assert!(!report.not_started.is_empty());
    for (blocks, expected) in [(&report.finished, 1), (&report.not_started, 0)] {
        for range in blocks.ranges() {
            let visits = &visits[range.start as usize..range.end as usize];
            assert!(
                visits.iter().all(|&visits| visits == expected),
                "in {range:?}"
            );
        }
    }
    Ok(())
}

#[test]
#[cfg(feature = "gpu")]
#[ignore = "needs a GPU"]
fn report_takes_one_byte_for_each_block() -> Result<()> {
    /// The driver hands out memory in pages of 2 MiB.
    const ROUNDING: usize = 4 << 20;
    let bench = Bench::open()?;
    let kernel = bench.module.kernel("ledger_finish")?;
    let (free_before, _) = cust::memory::mem_get_info()?;
    let _blocks = Blocks::new(&kernel, 100_000_000)?;
    let taken = free_before.saturating_sub(cust::memory::mem_get_info()?.0);
    assert!(taken <= 100_000_000 + ROUNDING, "it took {taken} bytes");
    Ok(())
}
