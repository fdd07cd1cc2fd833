//! Control blocks, kept per context so that a job makes no CUDA call to get one.
//!
//! # Invariants
//!
//! 1. A slot returns to the pool only when no kernel can touch it. A forgotten job keeps its slot,
//!    and with it the pool's memory. After a fault that is not certain, so the slot is retired.
//! 2. The host's records are our own memory, which the driver only pins. Destroying a context does
//!    not free them, so a late cancel is harmless.
//! 3. No word of a free slot's device memory holds its epoch, so its next job starts clean.

use std::alloc::{self, Layout};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use cancel_device::control::{DeviceWords, HostRecord, Status, Verdicts};
use parking_lot::Mutex;

use crate::Result;
use crate::backend::{Device, Queue};
use crate::doorbell::Write;

/// Device memory must be zeroed, which may wait behind a kernel. So it is taken early, and plenty.
const DEVICE_CHUNK: usize = 16384;
const HOST_CHUNK: usize = 256;
const DEVICE_BYTES: usize = DEVICE_CHUNK * size_of::<DeviceWords>();
const HOST_LAYOUT: Layout = match Layout::new::<[HostRecord; HOST_CHUNK]>().align_to(1 << 16) {
    Ok(layout) => layout.pad_to_align(),
    Err(_) => unreachable!(),
};

pub struct Pool {
    pub device: Box<dyn Device>,
    free: Mutex<Vec<ControlBlock>>,
    chunks: Mutex<Chunks>,
}

#[derive(Default)]
struct Chunks {
    device: Vec<*mut u8>,
    host: Vec<*mut u8>,
}

/// A control block, and what it remembers between jobs.
struct ControlBlock {
    words: *mut DeviceWords,
    record: Record,
    /// The record's address on the device.
    mapped: *mut HostRecord,
    epoch: u32,
    /// As [`DeviceWords::replays`] will be, once what is queued has run.
    replays: AtomicU32,
    last_ticket: AtomicU32,
    /// The device's progress count when it was last read. It is never reset.
    progress: AtomicU64,
}

// SAFETY: the pointers name memory that the pool owns, and any thread may free.
unsafe impl Send for Chunks {}
// SAFETY: as for `Chunks`; the words behind them are accessed atomically or by one job at a time.
unsafe impl Send for ControlBlock {}
// SAFETY: as for `Send`.
unsafe impl Sync for ControlBlock {}

impl Pool {
    pub fn new(device: Box<dyn Device>) -> Result<Arc<Self>> {
        let pool = Self {
            device,
            free: Mutex::default(),
            chunks: Mutex::default(),
        };
        pool.grow()?;
        Ok(Arc::new(pool))
    }

    pub fn take(self: &Arc<Self>) -> Result<Slot> {
        loop {
            let block = self.free.lock().pop();
            match block {
                Some(block) => {
                    return Ok(Slot {
                        block: Some(block),
                        pool: self.clone(),
                        retired: false.into(),
                    });
                }
                None => self.grow()?,
            }
        }
    }

    fn grow(&self) -> Result<()> {
        let mut chunks = self.chunks.lock();
        if !self.free.lock().is_empty() {
            // Another thread has just grown it.
            return Ok(());
        }
        let first = chunks.host.len() * HOST_CHUNK;
        if first == chunks.device.len() * DEVICE_CHUNK {
            chunks.device.push(self.device.alloc(DEVICE_BYTES)?);
        }
        let words = chunks.device[first / DEVICE_CHUNK]
            .cast::<DeviceWords>()
            .wrapping_add(first % DEVICE_CHUNK);
        // SAFETY: the layout has a size.
        let host = unsafe { alloc::alloc_zeroed(HOST_LAYOUT) };
        if host.is_null() {
            alloc::handle_alloc_error(HOST_LAYOUT);
        }
        // SAFETY: the memory is ours until `drop` unpins it, or is freed here if it was not pinned.
        let mapped = unsafe {
            let mapped = self.device.pin(host, HOST_LAYOUT.size());
            mapped.inspect_err(|_| alloc::dealloc(host, HOST_LAYOUT))?
        };
        chunks.host.push(host);
        self.free
            .lock()
            .extend((0..HOST_CHUNK).map(|n| ControlBlock {
                words: words.wrapping_add(n),
                record: Record(host.cast::<HostRecord>().wrapping_add(n)),
                mapped: mapped.cast::<HostRecord>().wrapping_add(n),
                epoch: 1,
                replays: 0.into(),
                last_ticket: 0.into(),
                progress: 0.into(),
            }));
        Ok(())
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // No ring may write to the memory once it is freed.
        self.device.doorbell().inspect(|doorbell| doorbell.close());
        let chunks = self.chunks.get_mut();
        // SAFETY: every slot held the pool alive, so none is in use (invariant 1).
        unsafe {
            for &start in &chunks.device {
                self.device.free(start, DEVICE_BYTES);
            }
            for &start in &chunks.host {
                self.device.unpin(start);
                alloc::dealloc(start, HOST_LAYOUT);
            }
        }
    }
}

/// One job's control block.
pub struct Slot {
    /// `None` only while it is dropped.
    block: Option<ControlBlock>,
    pub pool: Arc<Pool>,
    retired: AtomicBool,
}

impl Slot {
    fn block(&self) -> &ControlBlock {
        self.block.as_ref().expect("a live slot has its block")
    }

    /// The device's addresses of the two halves, and the epoch.
    pub fn addresses(&self) -> (*mut DeviceWords, *mut HostRecord, u32) {
        let block = self.block();
        (block.words, block.mapped, block.epoch)
    }

    /// What a ring writes beside the job's word.
    pub fn signal_copy(&self) -> Write {
        let block = self.block();
        let place = block.words.addr() + std::mem::offset_of!(DeviceWords, rung);
        (
            place as u64,
            block.epoch.wrapping_add(block.replays.load(Relaxed)),
        )
    }

    pub fn record(&self) -> &Record {
        &self.block().record
    }

    /// Stops whatever still uses the slot, and keeps it from later jobs (invariant 1).
    pub fn retire(&self) {
        self.record().signal();
        self.retired.store(true, Relaxed);
    }

    /// A ticket that differs from the last one.
    pub fn next_ticket(&self) -> u32 {
        let last = &self.block().last_ticket;
        let next = last.load(Relaxed).wrapping_add(2).max(2);
        last.store(next, Relaxed);
        next
    }

    /// The device's progress count when it was last read.
    pub fn progress(&self) -> u64 {
        self.block().progress.load(Relaxed)
    }

    /// Reads the exact progress count from the device.
    pub fn read_progress(&self) -> Result<u64> {
        let mut count = [0; 8];
        let from = self
            .block()
            .words
            .wrapping_byte_add(std::mem::offset_of!(DeviceWords, progress));
        // SAFETY: it lies within the slot's words.
        unsafe { self.pool.device.read(from.cast(), &mut count)? };
        self.block()
            .progress
            .store(u64::from_ne_bytes(count), Relaxed);
        Ok(self.progress())
    }

    /// Queues the clearing of the device's flags, for launches that keep the epoch.
    pub fn clear_flags(&self, queue: &dyn Queue) -> Result<()> {
        let flags =
            std::mem::offset_of!(DeviceWords, stopped)..std::mem::offset_of!(DeviceWords, progress);
        let start = self.block().words.wrapping_byte_add(flags.start).cast();
        // SAFETY: they lie within the slot's words.
        unsafe { self.pool.device.fill(queue, start, 0, flags.len() / 4) }
    }

    /// Makes it as new for a graph's next replay, which a late ring for the last must not stop.
    pub fn renew(&self, queue: &dyn Queue) -> Result<()> {
        let block = self.block();
        let replays = block.replays.load(Relaxed).wrapping_add(1);
        let word = block
            .words
            .wrapping_byte_add(std::mem::offset_of!(DeviceWords, replays));
        self.clear_flags(queue)?;
        // SAFETY: it is one of the slot's words.
        unsafe { self.pool.device.fill(queue, word.cast(), replays, 1)? };
        block.replays.store(replays, Relaxed);
        block.record.reset();
        Ok(())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let Some(mut block) = self.block.take().filter(|_| !*self.retired.get_mut()) else {
            return;
        };
        // Invariant 3, whatever the job did. A slot that has used up its epochs is retired.
        let Some(epoch) = block.epoch.checked_add(1) else {
            return;
        };
        block.epoch = epoch;
        block.record.reset();
        self.pool.free.lock().push(block);
    }
}

/// The host's half of a control block, which lives as long as the pool (invariant 2).
pub struct Record(*mut HostRecord);

/// A word of the record that a running kernel may access too. None of them orders anything: what
/// a kernel wrote is read once its fence has passed.
macro_rules! word {
    ($record:expr, $atomic:ident, $($field:tt).+) => {
        // SAFETY: see `Record`; the host accesses the word only atomically while a kernel runs.
        unsafe { $atomic::from_ptr(&raw mut (*$record.0).$($field).+) }
    };
}

impl Record {
    /// The store that stops a kernel.
    pub fn signal(&self) {
        word!(self, AtomicU32, signal).store(1, Relaxed);
    }

    pub fn status(&self) -> Status {
        Status {
            cut: word!(self, AtomicU32, status.cut).load(Relaxed),
            found: word!(self, AtomicU32, status.found).load(Relaxed),
            failed: word!(self, AtomicU32, status.failed).load(Relaxed),
            aborted: word!(self, AtomicU32, status.aborted).load(Relaxed),
            steps: word!(self, AtomicU32, status.steps).load(Relaxed),
            progress: word!(self, AtomicU64, status.progress).load(Relaxed),
        }
    }

    /// # Safety
    /// No kernel of the job may be running.
    pub unsafe fn verdicts(&self) -> &Verdicts {
        // SAFETY: the caller's promise.
        unsafe { &(*self.0).verdicts }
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
    fn reset(&self) {
        // SAFETY: between jobs nothing else accesses the record.
        unsafe { ((*self.0).signal, (*self.0).status) = (0, Status::default()) };
    }
}
