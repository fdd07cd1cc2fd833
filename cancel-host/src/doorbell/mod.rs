//! The doorbell, with which the host pushes a stop to a running kernel.
//!
//! Every module has a table of *bells* in constant memory, and a job has one of them. Loops read it
//! all the time, which is cheap because it is cached. To *ring*, the host sets the bell, writes a copy
//! of the signal beside the job's word, and launches an empty kernel, at which every SM drops its
//! caches. CUDA does not promise that, so only speed rests on anything here.
//!
//! # Invariants
//!
//! 1. A bell only sends a thread to the slow path. So jobs can share one, and a late ring is harmless.
//! 2. The signal's copy has a value that only its own job takes for a stop.
//! 3. Nothing is written to memory that is gone. A ring holds its job's, and a module closes its table
//!    under the lock that a ring holds. Both wait for what was sent before they go.

mod bells;
mod ring;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

pub use self::bells::Bell;
use self::bells::Bells;
pub use self::ring::{Ring, SignalCopy};
use crate::Result;

/// A device address, and the word to put there.
pub type Write = (u64, u32);

/// Tells one sending from the others.
pub type Receipt = (usize, u32);

/// The way to the GPU. Its calls may block while another thread frees memory.
pub trait Wire: Send {
    /// Queues the writes in their order, and then the dropping of the caches.
    fn send(&mut self, writes: &[Write]) -> Result<Receipt>;
    fn has_arrived(&self, receipt: Receipt) -> bool;
    /// Waits for all that was sent.
    fn drain(&mut self);
}

/// One context's.
pub struct Doorbell {
    /// `None` once it is closed.
    wire: Mutex<Option<Box<dyn Wire>>>,
    bells: Mutex<Bells>,
    /// The jobs that have launched, and that nothing has stopped.
    running_jobs: AtomicUsize,
    /// To the thread that rings when no other can. A ring that is gone only asks it to silence bells.
    ringer: Sender<Weak<Ring>>,
}

impl Doorbell {
    pub fn new(wire: Box<dyn Wire>) -> Arc<Self> {
        let (ringer, requests) = mpsc::channel();
        let doorbell = Arc::new(Self {
            wire: Mutex::new(Some(wire)),
            bells: Mutex::default(),
            running_jobs: AtomicUsize::new(0),
            ringer,
        });
        let served = Arc::downgrade(&doorbell);
        std::thread::spawn(move || serve(&served, &requests));
        doorbell
    }

    /// Waits for all that was sent (invariant 3).
    pub fn drain(&self) {
        if let Some(wire) = &mut *self.wire.lock() {
            wire.drain();
        }
    }

    /// After this, nothing is written.
    pub fn close(&self) {
        if let Some(mut wire) = self.wire.lock().take() {
            wire.drain();
        }
    }

    /// Rings for these jobs, and silences the bells of jobs that have ended.
    fn send(&self, rings: &[Arc<Ring>]) {
        let mut wire = self.wire.lock();
        let Some(wire) = wire.as_deref_mut() else {
            return;
        };
        let mut writes = self
            .bells
            .lock()
            .silence(|receipt| wire.has_arrived(receipt));
        writes.extend(rings.iter().flat_map(|ring| ring.writes()));
        if writes.is_empty() {
            return;
        }
        match wire.send(&writes) {
            Ok(receipt) => rings.iter().for_each(|ring| ring.note_sent(receipt)),
            Err(error) => tracing::debug!(%error, "the doorbell did not ring"),
        }
    }
}

fn serve(doorbell: &Weak<Doorbell>, requests: &Receiver<Weak<Ring>>) {
    /// How soon a bell is looked at again that cannot be silenced yet.
    const RETRY: Duration = Duration::from_millis(1);
    let mut patience = Duration::MAX;
    loop {
        let first = requests.recv_timeout(patience).ok();
        let Some(doorbell) = doorbell.upgrade() else {
            return;
        };
        let rings = first
            .into_iter()
            .chain(requests.try_iter())
            .filter_map(|ring| ring.upgrade());
        let rings = Vec::from_iter(rings.filter(|ring| ring.claim()));
        if !rings.is_empty() || doorbell.bells.lock().is_silence_urgent() {
            doorbell.send(&rings);
        }
        drop(rings);
        let is_open = doorbell.wire.lock().is_some();
        patience = if is_open && doorbell.bells.lock().is_silence_urgent() {
            RETRY
        } else {
            Duration::MAX
        };
    }
}

/// One module's bells.
pub struct Table {
    address: u64,
    /// Changed only under the lock of the doorbell's wire.
    is_loaded: AtomicBool,
    doorbell: Arc<Doorbell>,
}

impl Table {
    pub fn new(doorbell: &Arc<Doorbell>, address: u64) -> Arc<Self> {
        Arc::new(Self {
            address,
            is_loaded: AtomicBool::new(true),
            doorbell: doorbell.clone(),
        })
    }

    /// Comes before the module is unloaded (invariant 3).
    pub fn close(&self) {
        let mut wire = self.doorbell.wire.lock();
        self.is_loaded.store(false, Relaxed);
        if let Some(wire) = &mut *wire {
            wire.drain();
        }
    }

    /// The address of a bell, unless the module is gone.
    fn word(&self, bell: usize) -> Option<u64> {
        self.is_loaded
            .load(Relaxed)
            .then_some(self.address + 4 * bell as u64)
    }
}
