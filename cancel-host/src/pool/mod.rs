//! What jobs share in one context, so that a job makes no CUDA call to get its control block.
//!
//! # Invariants
//!
//! 1. A slot returns to the pool only when no kernel can touch it. A forgotten job keeps its slot,
//!    and with it the pool's memory. After a fault that is not certain, so the slot is retired.
//! 2. The host's records are our own memory, which the driver only pins. Destroying a context does
//!    not free them, so a late cancel is harmless.
//! 3. No word of a free slot's device memory holds its epoch, so its next job starts clean.

mod chores;
mod clock;
mod memory;
mod record;
mod shelf;
mod slot;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

pub use self::chores::{Chores, Hold};
pub use self::clock::GpuClock;
pub use self::memory::Memory;
pub use self::record::Record;
use self::record::Records;
use self::shelf::Shelf;
pub use self::slot::Slot;
use self::slot::Words;
use crate::Result;
use crate::backend::Device;

/// So many bytes of unused ledgers are kept for later ones.
const SPARE_LEDGER_BYTES: usize = 16 << 20;
const SMALLEST_LEDGER: usize = 1 << 12;

pub struct Pool {
    pub device: Arc<dyn Device>,
    pub chores: Arc<Chores>,
    pub clock: GpuClock,
    words: Shelf<Words>,
    records: Records,
    spare_ledgers: Mutex<Vec<Arc<Memory>>>,
    is_trim_planned: AtomicBool,
}

impl Pool {
    /// Getting memory may wait for a kernel, so some of each kind is taken now.
    pub fn new(device: Arc<dyn Device>) -> Result<Arc<Self>> {
        let pool = Arc::new(Self {
            device,
            chores: Arc::default(),
            clock: GpuClock::default(),
            words: Shelf::default(),
            records: Records::default(),
            spare_ledgers: Mutex::default(),
            is_trim_planned: AtomicBool::new(false),
        });
        for result_bytes in [0, cancel_device::control::MAX_RESULT] {
            Slot::take(&pool, result_bytes)?;
        }
        Ok(pool)
    }

    /// At least so many bytes of zeroed device memory.
    pub fn take_ledger(&self, bytes: usize) -> Result<Arc<Memory>> {
        // Few sizes, so that spares fit.
        let size = bytes.next_multiple_of(SMALLEST_LEDGER.max(bytes.next_power_of_two() / 8));
        let spare = self
            .spare_ledgers
            .lock()
            .extract_if(.., |spare| spare.bytes == size)
            .next();
        let memory = spare.map_or_else(|| Memory::on_device(self, size), Ok)?;
        // SAFETY: it is that large, and nothing else uses it.
        unsafe { self.device.zero(memory.on_device, bytes)? };
        Ok(memory)
    }

    /// No kernel may be using it.
    pub fn return_ledger(self: &Arc<Self>, memory: Arc<Memory>) {
        let mut spares = self.spare_ledgers.lock();
        spares.push(memory);
        let is_too_much =
            spares.iter().map(|spare| spare.bytes).sum::<usize>() > SPARE_LEDGER_BYTES;
        drop(spares);
        self.plan_trim(is_too_much);
    }

    /// Has what a peak left behind freed, once no job is running.
    fn plan_trim(self: &Arc<Self>, has_surplus: bool) {
        if has_surplus && !self.is_trim_planned.swap(true, Relaxed) {
            let pool = self.clone();
            self.chores.add(move || pool.trim());
        }
    }

    fn trim(&self) {
        self.is_trim_planned.store(false, Relaxed);
        self.words.trim();
        self.records.trim();
        self.device.trim();
        let mut room = SPARE_LEDGER_BYTES / 2;
        self.spare_ledgers.lock().retain(|spare| {
            room.checked_sub(spare.bytes)
                .map(|left| room = left)
                .is_some()
        });
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let device = self.device.clone();
        self.chores
            .add(move || _ = device.doorbell().inspect(|doorbell| doorbell.close()));
    }
}
