//! The memory that a context's jobs take and give back. The invariants are those of [`super`].

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use cancel_device::control::{MAX_RESULT, SMALL_RESULT};
use parking_lot::Mutex;

use super::chores::Chores;
use super::clock::GpuClock;
use super::memory::Memory;
use super::shelf::Shelf;
use crate::Result;
use crate::backend::Device;

/// The room for a result in each size of record. Most results are small.
pub(super) const RESULT_BYTES: [usize; 2] = [SMALL_RESULT, MAX_RESULT];
/// So many bytes of unused ledgers are kept for later ones.
const SPARE_LEDGER_BYTES: usize = 16 << 20;
const SMALLEST_LEDGER: usize = 1 << 12;

/// What the host knows of some [`DeviceWords`](cancel_device::control::DeviceWords).
#[derive(Default)]
pub(super) struct Words {
    /// How many jobs have had them.
    pub jobs: u32,
    /// As their `replays` will be, once what is queued has run.
    pub replays: AtomicU32,
    pub last_ticket: AtomicU32,
    /// The device's progress count when it was last read. It is never reset.
    pub progress: AtomicU64,
}

pub struct Pool {
    pub device: Arc<dyn Device>,
    pub chores: Arc<Chores>,
    pub clock: GpuClock,
    pub(super) words: Shelf<Words>,
    /// For each of [`RESULT_BYTES`].
    pub(super) records: [Shelf<()>; RESULT_BYTES.len()],
    pub(super) counts: Shelf<()>,
    spare_ledgers: Mutex<Vec<Arc<Memory>>>,
    is_trim_planned: AtomicBool,
}

impl Pool {
    pub(super) fn empty(device: Arc<dyn Device>) -> Arc<Self> {
        Arc::new(Self {
            device,
            chores: Arc::default(),
            clock: GpuClock::default(),
            words: Shelf::default(),
            records: Default::default(),
            counts: Shelf::default(),
            spare_ledgers: Mutex::default(),
            is_trim_planned: AtomicBool::new(false),
        })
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
        let memory =
            spare.map_or_else(|| Memory::on_device(&self.device, &self.chores, size), Ok)?;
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
    pub(super) fn plan_trim(self: &Arc<Self>, has_surplus: bool) {
        if has_surplus && !self.is_trim_planned.swap(true, Relaxed) {
            let pool = self.clone();
            self.chores.add(move || pool.trim());
        }
    }

    fn trim(&self) {
        self.is_trim_planned.store(false, Relaxed);
        self.words.trim();
        self.records.iter().for_each(Shelf::trim);
        self.counts.trim();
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
