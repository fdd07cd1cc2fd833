//! A launch that can be taken up again after a stop, and must visit each of its cells once.

use std::time::Duration;

use cancel_host::{BlockReport, Blocks, Job, Result, launch, launch_in_slices};
use cancel_tests::Bench;
use rig::{DeviceBuffer, Kernel};

use crate::stops::{BALLAST, complete, zeros};

/// More than a warp, and not a whole number of them.
pub const THREADS: u32 = rig::sized(65, 37);

#[derive(Clone, Copy)]
pub struct Plan {
    pub kernel: &'static str,
    pub grid: u32,
    pub rounds: u32,
    /// For a persistent kernel, which keeps its own positions in place of `Blocks`.
    pub laps: Option<u32>,
}

impl Plan {
    /// On a GPU a block takes about 50 us.
    pub const fn blockwise(kernel: &'static str, grid: u32) -> Self {
        Self {
            kernel,
            grid,
            rounds: rig::sized(5000, 12),
            laps: None,
        }
    }

    pub fn start(self, bench: &Bench) -> Result<Work<'_>> {
        let kernel = bench.module.kernel(self.kernel)?;
        let threads = self.grid * THREADS;
        Ok(Work {
            bench,
            cells: zeros(threads * self.laps.unwrap_or(1))?,
            memory: match self.laps {
                Some(laps) => Memory::Positions(zeros(threads)?, laps),
                None => Memory::Ledger(Blocks::new(&kernel, self.grid)?),
            },
            kernel,
            plan: self,
        })
    }

    /// The cells after a run that nothing stops.
    pub fn uninterrupted(self, bench: &Bench) -> Result<Vec<u32>> {
        let work = self.start(bench)?;
        complete(&bench.stream, |job| work.launch(job))?;
        let cells = work.cells.as_host_vec()?;
        assert!(
            cells.iter().all(|&cell| cell as u8 == 1),
            "each cell has one visit"
        );
        Ok(cells)
    }
}

pub struct Work<'b> {
    bench: &'b Bench,
    pub cells: DeviceBuffer<u32>,
    memory: Memory,
    kernel: Kernel<'b>,
    plan: Plan,
}

enum Memory {
    Ledger(Blocks),
    Positions(DeviceBuffer<u32>, u32),
}

impl Work<'_> {
    /// Starts it, or takes it up again.
    pub fn launch(&self, job: &Job) -> Result<()> {
        let Plan { grid, rounds, .. } = self.plan;
        let (kernel, cells) = (&self.kernel, self.cells.as_device_ptr());
        match &self.memory {
            Memory::Ledger(blocks) => unsafe {
                launch!(*job, kernel<<<grid, THREADS, BALLAST>>>(cells, rounds), blocks)
            },
            Memory::Positions(positions, laps) => unsafe {
                launch!(*job, kernel<<<grid, THREADS, BALLAST>>>(cells, rounds, positions.as_device_ptr(), *laps))
            },
        }
    }

    pub fn launch_in_slices(&self, job: &Job, slice: Duration) -> Result<()> {
        let Plan { grid, rounds, .. } = self.plan;
        let (kernel, cells) = (&self.kernel, self.cells.as_device_ptr());
        unsafe {
            launch_in_slices!(slice, *job, kernel<<<grid, THREADS, BALLAST>>>(cells, rounds), self.blocks())
        }
    }

    fn blocks(&self) -> &Blocks {
        match &self.memory {
            Memory::Ledger(blocks) => blocks,
            Memory::Positions(..) => panic!("a persistent kernel has no `Blocks`"),
        }
    }

    pub fn report(&self) -> Result<BlockReport> {
        self.blocks().report()
    }

    /// How much is done, in blocks or laps, and the first block that has more to do.
    pub fn standing(&self) -> Result<(u64, Option<u64>)> {
        match &self.memory {
            Memory::Ledger(blocks) => {
                let report = blocks.report()?;
                let firsts = [&report.cut, &report.not_started].map(|left| left.iter().next());
                Ok((report.finished.len(), firsts.into_iter().flatten().min()))
            }
            Memory::Positions(positions, laps) => {
                let positions = positions.as_host_vec()?;
                let behind = positions.iter().position(|position| position < laps);
                let done = positions.into_iter().map(u64::from).sum();
                Ok((
                    done,
                    behind.map(|thread| thread as u64 / u64::from(THREADS)),
                ))
            }
        }
    }

    /// Does the rest, and compares the cells with an uninterrupted run's.
    pub fn finish_as(&self, expected: &[u32]) -> Result<()> {
        complete(&self.bench.stream, |job| self.launch(job))?;
        assert_eq!(self.standing()?.1, None, "a block has more to do");
        self.assert_cells(expected)
    }

    pub fn assert_cells(&self, expected: &[u32]) -> Result<()> {
        let cells = self.cells.as_host_vec()?;
        let wrong = (0..cells.len()).find(|&at| cells[at] != expected[at]);
        let wrong =
            wrong.map(|at| format!("cell {at} is {:#x}, not {:#x}", cells[at], expected[at]));
        assert_eq!(wrong, None, "in `{}`", self.plan.kernel);
        Ok(())
    }
}
