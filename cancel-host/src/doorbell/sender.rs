//! Sends rings, and silences bells afterwards. The invariants are those of [`super`].

use std::sync::atomic::AtomicUsize;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::bells::Bells;
use super::table::Table;
use super::wire::{Receipt, SharedWire, Wire, Write};

/// A ring, as the thread that sends it sees it.
pub(super) trait Message: Send + Sync {
    /// Whether this thread is the one to send it.
    fn claim(&self) -> bool;
    fn append_writes(&self, writes: &mut Vec<Write>);
    fn note_sent(&self, receipt: Receipt);
}

/// What the background thread is asked to send. `None` only asks it to silence bells.
type Request = Option<Weak<dyn Message>>;

/// One context's.
pub struct Doorbell {
    pub(super) wire: SharedWire,
    pub(super) bells: Mutex<Bells>,
    /// The jobs that have launched, and that nothing has stopped.
    pub(super) running_jobs: AtomicUsize,
    /// To the thread that rings when no other can.
    pub(super) ringer: Sender<Request>,
}

impl Doorbell {
    pub fn new(wire: Box<dyn Wire>) -> Arc<Self> {
        let (ringer, requests) = mpsc::channel();
        let doorbell = Arc::new(Self {
            wire: Arc::new(Mutex::new(Some(wire))),
            bells: Mutex::default(),
            running_jobs: AtomicUsize::new(0),
            ringer,
        });
        let served = Arc::downgrade(&doorbell);
        std::thread::spawn(move || serve(&served, &requests));
        doorbell
    }

    /// The bells that a module has at this address.
    pub fn table_at(&self, address: u64) -> Arc<Table> {
        Table::new(self.wire.clone(), address)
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
    pub(super) fn send(&self, rings: &[Arc<dyn Message>]) {
        let mut wire = self.wire.lock();
        let Some(wire) = wire.as_deref_mut() else {
            return;
        };
        let mut writes = self
            .bells
            .lock()
            .silence(|receipt| wire.has_arrived(receipt));
        rings
            .iter()
            .for_each(|ring| ring.append_writes(&mut writes));
        if writes.is_empty() {
            return;
        }
        match wire.send(&writes) {
            Ok(receipt) => rings.iter().for_each(|ring| ring.note_sent(receipt)),
            Err(error) => tracing::debug!(%error, "the doorbell did not ring"),
        }
    }
}

fn serve(doorbell: &Weak<Doorbell>, requests: &Receiver<Request>) {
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
            .filter_map(|ring| ring?.upgrade());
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
