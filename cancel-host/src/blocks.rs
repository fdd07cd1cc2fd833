//! The ledger of which blocks of a launch ran.

use std::sync::Arc;

use cancel_device::control::{Launch, ledger};
use cancel_device::options::KernelOptions;
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::kernel::Loaded;
use crate::pool::{Memory, Pool};
use crate::report::Fate;
use crate::size::LaunchSize;
use crate::{BlockReport, Dim3, Error, Kernel, Result};

/// The device numbers blocks with 32 bits.
const MOST_BLOCKS: u64 = u32::MAX as u64;
/// The ledger is read in pieces of this many bytes.
const PIECE: usize = 1 << 20;

/// Records which blocks of a launch ran, in one byte of device memory for each.
///
/// Pass it to [`launch!`](crate::launch) after the arguments, and read its [`report`](Self::report)
/// once the job has ended. Passing it to another launch of the same kernel and size resumes the
/// first: finished blocks are skipped. That needs a kernel with the option `repeatable`, whose cut
/// blocks start over, or `stop = between_blocks`, whose blocks each run exactly once. There a
/// block that called `finish!` or `fail!` stays cut, and is not run again.
pub struct Blocks(Arc<Ledger>);

struct Ledger {
    pool: Arc<Pool>,
    memory: Arc<Memory>,
    grid: Dim3,
    /// It lets one launch at a time write to the memory, and nobody read meanwhile.
    state: Mutex<State>,
    /// Notified when a claim ends.
    released: Condvar,
}

#[derive(Default)]
struct State {
    /// The kernel and block size of the launches so far.
    launched: Option<(Arc<str>, Dim3)>,
    in_use: bool,
    /// The launch that uses it was cancelled while still queued, and its job did not wait for it.
    is_abandoned: bool,
    /// A fault ended a launch, so its blocks left no marks.
    spoiled: bool,
}

impl State {
    fn check(&self) -> Result<()> {
        if self.in_use {
            Err(Error::invalid(
                "a launch is using these `Blocks`: wait for its job, or sync it",
            ))
        } else if self.spoiled {
            Err(Error::invalid(
                "a fault ended the launch, so it is not known which blocks ran",
            ))
        } else {
            Ok(())
        }
    }
}

impl Ledger {
    /// Its state, once no launch is using it. One that was cancelled while queued has yet to mark its blocks.
    fn at_rest(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = self.state.lock();
        self.released
            .wait_while(&mut state, |state| state.is_abandoned);
        state.check()?;
        Ok(state)
    }
}

impl Blocks {
    /// A ledger for launches of `kernel` over `grid`, which has fewer than 2^32 blocks. The kernel
    /// needs the option `report`, or one that lets it resume.
    pub fn new<F>(kernel: &Kernel<F>, grid: impl Into<Dim3>) -> Result<Self> {
        Self::for_loaded(&kernel.loaded, grid.into())
    }

    pub(crate) fn for_loaded(kernel: &Loaded, grid: Dim3) -> Result<Self> {
        check_reports(kernel)?;
        grid.check_grid()?;
        if grid.count() > MOST_BLOCKS {
            return Err(Error::invalid(format!(
                "the grid has {} blocks, and a report holds at most {MOST_BLOCKS}: split the launch",
                grid.count()
            )));
        }
        // The device marks bytes through whole words.
        let memory = kernel
            .pool
            .take_ledger((grid.count() as usize).next_multiple_of(4))?;
        Ok(Self(Arc::new(Ledger {
            pool: kernel.pool.clone(),
            memory,
            grid,
            state: Mutex::default(),
            released: Condvar::new(),
        })))
    }

    /// Which blocks have finished, were cut or never started, over all launches so far. If the last was
    /// cancelled before its turn, this waits for that turn.
    pub fn report(&self) -> Result<BlockReport> {
        let Ledger {
            pool, memory, grid, ..
        } = &*self.0;
        let state = self.0.at_rest()?;
        let count = grid.count() as usize;
        let mut report = BlockReport::new(*grid);
        let Some((_, block)) = &state.launched else {
            report.extend(Fate::NotStarted, count as u64);
            return Ok(report);
        };
        let warps = block.count().div_ceil(32) as u8;
        let mut piece = vec![0; PIECE.min(count)];
        for offset in (0..count).step_by(PIECE) {
            let piece = &mut piece[..PIECE.min(count - offset)];
            // SAFETY: the piece lies within the ledger.
            unsafe {
                pool.device
                    .read(memory.on_device.wrapping_add(offset), piece)?
            };
            for run in piece.chunk_by(u8::eq) {
                let fate = match run[0] {
                    0 => Fate::Finished,
                    byte if byte & ledger::UNSTARTED_WARPS == warps => Fate::NotStarted,
                    _ => Fate::Cut,
                };
                report.extend(fate, run.len() as u64);
            }
        }
        Ok(report)
    }

    /// Reserves the ledger for a launch.
    pub(crate) fn claim(&self, kernel: &Loaded, size: &LaunchSize) -> Result<Claim> {
        check_reports(kernel)?;
        let name = &kernel.signature.name;
        let mut state = self.0.at_rest()?;
        let same_launch = state
            .launched
            .as_ref()
            .is_none_or(|(first, block)| (first, *block) == (name, size.block));
        if !same_launch || self.0.grid != size.grid || !Arc::ptr_eq(&self.0.pool, &kernel.pool) {
            return Err(Error::invalid(
                "these `Blocks` belong to another kernel, context, grid or block size: make new ones",
            ));
        }
        let resumes = state.launched.is_some();
        if resumes && !kernel.signature.options.is_resumable() {
            return Err(Error::invalid(format!(
                "kernel `{name}` cannot be resumed: add `repeatable` to its attribute if a cut block \
                 may start over, or else `stop = between_blocks`"
            )));
        }
        state.in_use = true;
        Ok(Claim {
            ledger: self.0.clone(),
            resumes,
        })
    }
}

fn check_reports(kernel: &Loaded) -> Result<()> {
    if kernel.signature.options.contains(KernelOptions::REPORT) {
        return Ok(());
    }
    let name = &kernel.signature.name;
    Err(Error::invalid(format!(
        "kernel `{name}` does not record its blocks: add `report` to its attribute"
    )))
}

impl Drop for Ledger {
    fn drop(&mut self) {
        // A launch's claim holds the ledger alive, so none is using it.
        self.pool.return_ledger(self.memory.clone());
    }
}

impl std::fmt::Debug for Blocks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Blocks")
            .field("grid", &self.0.grid)
            .finish_non_exhaustive()
    }
}

/// A launch's hold on a ledger.
pub struct Claim {
    ledger: Arc<Ledger>,
    resumes: bool,
}

impl Claim {
    pub fn resumes(&self) -> bool {
        self.resumes
    }

    pub fn fill_in(&self, hidden: &mut Launch) {
        hidden.ledger = self.ledger.memory.on_device;
        hidden.resumes = self.resumes.into();
    }

    pub fn launched(&self, kernel: &Loaded, size: &LaunchSize) {
        self.ledger.state.lock().launched = Some((kernel.signature.name.clone(), size.block));
    }

    pub fn abandon(&self) {
        self.ledger.state.lock().is_abandoned = true;
    }

    pub fn end(self, without_fault: bool) {
        self.ledger.state.lock().spoiled |= !without_fault;
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut state = self.ledger.state.lock();
        (state.in_use, state.is_abandoned) = (false, false);
        self.ledger.released.notify_all();
    }
}
