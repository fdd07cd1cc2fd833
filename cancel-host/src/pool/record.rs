//! The host's half of a control block.

use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use cancel_device::control::{FailureSite, HostRecord, Status};

use super::shelf::Piece;
use super::stock::RESULT_BYTES;
use super::{Memory, Pool};
use crate::Result;

const CHUNK_BYTES: usize = 1 << 19;

/// A [`HostRecord`], whose value is cut short.
pub struct Record {
    piece: Piece<()>,
    size: usize,
    pool: Arc<Pool>,
    pub(super) is_retired: AtomicBool,
}

/// A word of the record that a running kernel may access too. None of them orders anything: what
/// a kernel wrote is read once it has ended.
macro_rules! word {
    ($record:expr, $atomic:ident, $($field:tt).+) => {
        // SAFETY: the record holds its memory, and the host accesses the word only atomically.
        unsafe { $atomic::from_ptr($record.at(offset_of!(HostRecord, $($field).+))) }
    };
}

impl Record {
    pub fn take(pool: &Arc<Pool>, result_bytes: usize) -> Result<Self> {
        let size = usize::from(result_bytes > RESULT_BYTES[0]);
        let bytes = offset_of!(HostRecord, verdicts.value) + RESULT_BYTES[size];
        let piece = pool.records[size].take(bytes, || {
            Memory::pinned(&pool.device, &pool.chores, CHUNK_BYTES)
        })?;
        Ok(Self {
            piece,
            size,
            pool: pool.clone(),
            is_retired: false.into(),
        })
    }

    fn at<T>(&self, offset: usize) -> *mut T {
        self.piece
            .memory
            .on_host
            .wrapping_add(self.piece.offset + offset)
            .cast()
    }

    /// Its address on the device.
    pub fn mapped(&self) -> *mut HostRecord {
        self.piece
            .memory
            .on_device
            .wrapping_add(self.piece.offset)
            .cast()
    }

    /// The store that stops a kernel.
    pub fn signal(&self) {
        word!(self, AtomicU32, signal).store(1, Relaxed);
    }

    /// For a sweep.
    pub fn stop_after(&self, polls: u32) {
        word!(self, AtomicU32, stop_after).store(polls, Relaxed);
    }

    pub fn status(&self) -> Status {
        Status {
            cut: word!(self, AtomicU32, status.cut).load(Relaxed),
            found: word!(self, AtomicU32, status.found).load(Relaxed),
            failed: word!(self, AtomicU32, status.failed).load(Relaxed),
            aborted: word!(self, AtomicU32, status.aborted).load(Relaxed),
            steps: word!(self, AtomicU32, status.steps).load(Relaxed),
            polls: word!(self, AtomicU32, status.polls).load(Relaxed),
            progress: word!(self, AtomicU64, status.progress).load(Relaxed),
        }
    }

    /// The GPU's time at a look at the signal since the last call.
    pub fn take_tick(&self) -> Option<u32> {
        Some(word!(self, AtomicU32, tick).swap(0, Relaxed)).filter(|&tick| tick != 0)
    }

    /// Where a thread failed, and where one aborted.
    ///
    /// # Safety
    /// No thread of the job may be running. The same goes for `value`.
    pub unsafe fn failure_sites(&self) -> [FailureSite; 2] {
        let places = [
            offset_of!(HostRecord, verdicts.failure),
            offset_of!(HostRecord, verdicts.abort),
        ];
        // SAFETY: the caller's promise.
        places.map(|place| unsafe { self.at::<FailureSite>(place).read() })
    }

    pub unsafe fn value(&self) -> &[u8] {
        // SAFETY: the caller's promise.
        unsafe {
            std::slice::from_raw_parts(
                self.at(offset_of!(HostRecord, verdicts.value)),
                RESULT_BYTES[self.size],
            )
        }
    }

    /// Forgets that a time slice ended.
    pub fn clear_cut(&self) {
        word!(self, AtomicU32, status.cut).store(0, Relaxed);
    }

    /// Whether the device's flags may have been set.
    pub fn is_used(&self) -> bool {
        word!(self, AtomicU32, signal).load(Relaxed) != 0 || self.status() != Status::default()
    }

    /// Makes it as new, between jobs.
    pub(super) fn reset(&self) {
        // SAFETY: between jobs nothing else accesses the record.
        unsafe {
            self.at::<u8>(0)
                .write_bytes(0, offset_of!(HostRecord, verdicts))
        };
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        if !*self.is_retired.get_mut() {
            self.reset();
            let has_surplus = self.pool.records[self.size].put(&mut self.piece);
            self.pool.plan_trim(has_surplus);
        }
    }
}
