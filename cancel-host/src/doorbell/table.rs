//! The bells in a module's constant memory. The invariants are those of [`super`].

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::wire::SharedWire;

/// One module's bells.
pub struct Table {
    address: u64,
    /// Changed only under the lock of the wire.
    is_loaded: AtomicBool,
    wire: SharedWire,
}

impl Table {
    pub(super) fn new(wire: SharedWire, address: u64) -> Arc<Self> {
        Arc::new(Self {
            address,
            is_loaded: AtomicBool::new(true),
            wire,
        })
    }

    /// Comes before the module is unloaded (invariant 3).
    pub fn close(&self) {
        let mut wire = self.wire.lock();
        self.is_loaded.store(false, Relaxed);
        if let Some(wire) = &mut *wire {
            wire.drain();
        }
    }

    /// The address of a bell, unless the module is gone.
    pub(super) fn word(&self, bell: usize) -> Option<u64> {
        self.is_loaded
            .load(Relaxed)
            .then_some(self.address + 4 * bell as u64)
    }
}
