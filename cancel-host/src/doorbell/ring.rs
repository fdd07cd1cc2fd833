//! One job's ring, which is sent at most once.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::sender::Message;
use super::wire::{Receipt, Write};
use super::{Bell, Table};

/// The copy of a job's signal that a ring puts beside the job's word.
pub struct SignalCopy {
    pub write: Write,
    /// What it is written to.
    pub _memory: Arc<dyn Send + Sync>,
}

/// Its flags order nothing: each only decides who does something.
pub struct Ring {
    bell: Arc<Bell>,
    signal_copy: SignalCopy,
    is_wanted: AtomicBool,
    /// The background thread has been asked to send it.
    is_handed_over: AtomicBool,
    /// Set by the thread that sends it: where it goes.
    tables: OnceLock<Vec<Arc<Table>>>,
    receipt: OnceLock<Receipt>,
}

impl Ring {
    pub fn new(bell: Arc<Bell>, signal_copy: SignalCopy) -> Arc<Self> {
        bell.doorbell.running_jobs.fetch_add(1, Relaxed);
        Arc::new(Self {
            bell,
            signal_copy,
            is_wanted: AtomicBool::new(false),
            is_handed_over: AtomicBool::new(false),
            tables: OnceLock::new(),
            receipt: OnceLock::new(),
        })
    }

    /// The job has stopped. Unless it `has_spinner`, which calls [`Self::send_if_wanted`], another
    /// thread is woken. This never blocks.
    pub fn want(self: &Arc<Self>, has_spinner: bool) {
        self.count_as_stopped();
        if !has_spinner {
            self.hand_over();
        }
    }

    fn count_as_stopped(&self) {
        if !self.is_wanted.swap(true, Relaxed) {
            self.bell.doorbell.running_jobs.fetch_sub(1, Relaxed);
        }
    }

    fn hand_over(self: &Arc<Self>) {
        if !self.is_handed_over.swap(true, Relaxed) {
            let ring = Arc::downgrade(self);
            let _ = self.bell.doorbell.ringer.send(Some(ring));
        }
    }

    /// For a thread that may block until the job has ended.
    pub fn send_if_wanted(self: &Arc<Self>) {
        if !self.is_wanted.load(Relaxed) || self.tables.get().is_some() {
            return;
        }
        // A ring waits while another thread frees memory, and that waits for every kernel. So it
        // could wait for a job that this very thread was to cancel next.
        let doorbell = &self.bell.doorbell;
        if doorbell.running_jobs.load(Relaxed) > 0 {
            self.hand_over();
        } else if self.claim() {
            let ring: Arc<dyn Message> = self.clone();
            doorbell.send(&[ring]);
        }
    }
}

impl Message for Ring {
    fn claim(&self) -> bool {
        let mut is_first = false;
        self.tables.get_or_init(|| {
            is_first = true;
            self.bell.begin_ringing()
        });
        is_first
    }

    /// The signal's copy comes first, so that a thread which hears the bell finds it.
    fn append_writes(&self, writes: &mut Vec<Write>) {
        let words = self
            .bell
            .words(self.tables.get().map_or(&[], Vec::as_slice));
        writes.push(self.signal_copy.write);
        writes.extend(words.into_iter().map(|word| (word, u32::MAX)));
    }

    fn note_sent(&self, receipt: Receipt) {
        let _ = self.receipt.set(receipt);
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        self.count_as_stopped();
        if let Some(tables) = self.tables.take() {
            // A sending that failed may have been written in part. The first receipt has always arrived.
            let receipt = self.receipt.get().copied().unwrap_or_default();
            self.bell
                .end_ringing(tables.into_iter().map(|table| (table, receipt)));
        }
    }
}
