//! Runs one launch: starts its blocks in order, and lets the resident ones take turns.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc::Sender;

use cancel_device::control::Launch;
use corosensei::stack::DefaultStack;

use super::block::Block;
use super::grid::{Grid, ThreadBody};
use super::watchdog::Pulse;
use super::{Fault, Settings, StopAt};
use crate::size::LaunchSize;

pub struct Executor {
    pulse: Arc<Pulse>,
    settings: Settings,
    log: Option<Sender<StopAt>>,
    /// Launches since the settings were set.
    launches: u32,
    stacks: Rc<RefCell<Vec<DefaultStack>>>,
}

impl Executor {
    pub fn new(pulse: Arc<Pulse>) -> Self {
        Self {
            pulse,
            settings: Settings::default(),
            log: None,
            launches: 0,
            stacks: Rc::default(),
        }
    }

    pub fn configure(&mut self, settings: Settings, log: Option<Sender<StopAt>>) {
        (self.settings, self.log, self.launches) = (settings, log, 0);
    }

    pub fn run(
        &mut self,
        size: LaunchSize,
        hidden: Launch,
        body: &ThreadBody,
    ) -> Result<(), Fault> {
        let settings = self.settings;
        let mut random = fastrand::Rng::with_seed(settings.seed ^ u64::from(self.launches) << 32);
        prepare_words(&hidden);
        *self.pulse.limit.lock() = settings.stall_limit;
        let grid = Rc::new(Grid {
            pulse: self.pulse.clone(),
            size,
            settings,
            log: self.log.clone(),
            launch: self.launches,
            body: body.clone(),
            hidden,
            nanos: Cell::new(random.u32(..)),
            stacks: self.stacks.clone(),
        });
        self.launches = self.launches.wrapping_add(1);

        let mut unstarted = 0..size.grid.count();
        let mut resident = Vec::new();
        let mut steps = 0;
        loop {
            let room = settings.resident_blocks.max(1) as usize - resident.len();
            for number in unstarted.by_ref().take(room) {
                resident.push(Block::new(&grid, number)?);
            }
            if resident.is_empty() {
                return Ok(());
            }
            let at = random.usize(..resident.len());
            steps += resident[at].take_turn(&mut random)?;
            if has_aborted(&hidden) {
                return Err(Fault::Trap);
            }
            if steps > settings.step_limit {
                return Err(Fault::StepLimit);
            }
            if resident[at].is_done() {
                resident.swap_remove(at);
            }
        }
    }
}

/// On a GPU, the trap of an `abort!` ends the job's launches on other streams too.
fn has_aborted(hidden: &Launch) -> bool {
    // SAFETY: the job keeps its record alive, and all access the flag atomically. The host reads
    // what the flag vouches for only after the aborting thread's own launch has ended.
    !hidden.host.is_null()
        && unsafe { AtomicU32::from_ptr(&raw mut (*hidden.host).status.aborted) }.load(Relaxed) != 0
}

/// The clock's ticks stand still here, so the signal is looked at once for the whole launch, as a ring would.
fn prepare_words(hidden: &Launch) {
    let Launch {
        device,
        host,
        epoch,
        ..
    } = *hidden;
    if device.is_null() {
        return;
    }
    // SAFETY: the job keeps its control block alive, and all access these atomically. They order nothing.
    unsafe {
        if AtomicU32::from_ptr(&raw mut (*host).signal).load(Relaxed) != 0 {
            let replays = AtomicU32::from_ptr(&raw mut (*device).replays).load(Relaxed);
            AtomicU32::from_ptr(&raw mut (*device).rung)
                .store(epoch.wrapping_add(replays), Relaxed);
        }
        // The time that earlier launches left would change this one's schedule.
        AtomicU32::from_ptr(&raw mut (*device).relay_due).store(0, Relaxed);
    }
}
