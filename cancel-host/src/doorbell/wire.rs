//! How writes reach the GPU.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::Result;

/// A device address, and the word to put there.
pub type Write = (u64, u32);

/// Identifies one call of [`Wire::send`].
pub type Receipt = (usize, u32);

/// The way to the GPU. Its calls may block while another thread frees memory.
pub trait Wire: Send {
    /// Queues the writes in their order, and then the dropping of the caches.
    fn send(&mut self, writes: &[Write]) -> Result<Receipt>;
    fn has_arrived(&self, receipt: Receipt) -> bool;
    /// Waits for all that was sent.
    fn drain(&mut self);
}

/// A context's wire, which is `None` once it is closed.
pub(super) type SharedWire = Arc<Mutex<Option<Box<dyn Wire>>>>;
