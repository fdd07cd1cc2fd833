//! One job's control block. The invariants are those of [`super`].

use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cancel_device::control::{DeviceWords, GRID_WORKSPACE_WORDS};

use super::shelf::Piece;
use super::stock::Words;
use super::{Memory, Pool, Record};
use crate::Result;
use crate::backend::Queue;
use crate::doorbell::SignalCopy;

/// The driver hands out no less at a time.
const CHUNK_BYTES: usize = 2 << 20;

pub struct Slot {
    words: Piece<Words>,
    pub record: Record,
    pub pool: Arc<Pool>,
}

impl Slot {
    pub fn take(pool: &Arc<Pool>, result_bytes: usize) -> Result<Self> {
        let record = Record::take(pool, result_bytes)?;
        let words = pool.words.take(size_of::<DeviceWords>(), || {
            let memory = Memory::on_device(&pool.device, &pool.chores, CHUNK_BYTES)?;
            // SAFETY: it has just been allocated.
            unsafe { pool.device.zero(memory.on_device, CHUNK_BYTES)? };
            Ok(memory)
        })?;
        Ok(Self {
            words,
            record,
            pool: pool.clone(),
        })
    }

    /// Their address on the device.
    pub fn words(&self) -> *mut DeviceWords {
        self.words
            .memory
            .on_device
            .wrapping_add(self.words.offset)
            .cast()
    }

    fn at<T>(&self, offset: usize) -> *mut T {
        self.words().wrapping_byte_add(offset).cast()
    }

    pub fn epoch(&self) -> u32 {
        self.words.state.jobs + 1
    }

    /// What a ring writes beside the job's word.
    pub fn signal_copy(&self) -> SignalCopy {
        let place = self.at::<u32>(offset_of!(DeviceWords, rung)).addr() as u64;
        SignalCopy {
            write: (
                place,
                self.epoch()
                    .wrapping_add(self.words.state.replays.load(Relaxed)),
            ),
            _memory: self.words.memory.clone(),
        }
    }

    /// Stops whatever still uses the slot, and keeps it from later jobs (invariant 1).
    pub fn retire(&self) {
        self.record.signal();
        self.record.is_retired.store(true, Relaxed);
    }

    /// A ticket that differs from the last one.
    pub fn next_ticket(&self) -> u32 {
        let last = &self.words.state.last_ticket;
        let next = last.load(Relaxed).wrapping_add(2).max(2);
        last.store(next, Relaxed);
        next
    }

    /// The device's progress count when it was last read.
    pub fn progress(&self) -> u64 {
        self.words.state.progress.load(Relaxed)
    }

    pub fn note_progress(&self, count: u64) {
        self.words.state.progress.fetch_max(count, Relaxed);
    }

    /// Notes the device's progress count as it is now.
    pub fn read_progress(&self) -> Result<()> {
        let mut count = [0; 8];
        // SAFETY: it is one of the slot's words.
        unsafe { self.pool.device.read(self.count().cast(), &mut count)? };
        self.note_progress(u64::from_ne_bytes(count));
        Ok(())
    }

    /// The device's address of its progress count.
    pub fn count(&self) -> *mut u64 {
        self.at(offset_of!(DeviceWords, counters.progress))
    }

    /// Queues the clearing of the device's flags, for launches that keep the epoch.
    pub fn clear_flags(&self, queue: &dyn Queue) -> Result<()> {
        let flags = offset_of!(DeviceWords, stopped)..offset_of!(DeviceWords, counters);
        // SAFETY: they lie within the slot's words.
        unsafe {
            self.pool
                .device
                .fill(queue, self.at(flags.start), 0, flags.len() / 4)
        }
    }

    /// Queues the clearing of what a cooperative launch's grid barrier counts in.
    pub fn clear_grid_workspace(&self, queue: &dyn Queue) -> Result<()> {
        let start = self.at(offset_of!(DeviceWords, counters.grid_workspace));
        // SAFETY: it lies within the slot's words.
        unsafe { self.pool.device.fill(queue, start, 0, GRID_WORKSPACE_WORDS) }
    }

    /// Makes it as new for a graph's next replay, which a late ring for the last must not stop.
    pub fn renew(&self, queue: &dyn Queue) -> Result<()> {
        let replays = self.words.state.replays.load(Relaxed).wrapping_add(1);
        self.clear_flags(queue)?;
        // SAFETY: it is one of the slot's words.
        unsafe {
            self.pool
                .device
                .fill(queue, self.at(offset_of!(DeviceWords, replays)), replays, 1)?
        };
        self.words.state.replays.store(replays, Relaxed);
        self.record.reset();
        Ok(())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // Invariant 3, whatever the job did. Words that have used up their epochs are retired.
        if !*self.record.is_retired.get_mut() && self.epoch() < u32::MAX {
            self.words.state.jobs += 1;
            let has_surplus = self.pool.words.put(&mut self.words);
            self.pool
                .plan_trim(has_surplus || self.pool.device.has_surplus());
        }
    }
}
