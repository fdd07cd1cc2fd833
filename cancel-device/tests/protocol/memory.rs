//! The GPU's memory, as weak as the instructions of `sys/gpu.rs` let it be: every access is relaxed.

use std::cell::RefCell;
use std::collections::HashMap;

use cancel_device::sys::Access;
use loom::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// What a near load sees of other blocks' writes. A GPU is anywhere between these.
#[derive(Clone, Copy, PartialEq)]
pub enum Cache {
    /// None since the launch began.
    Stale,
    /// The same, in a launch so large that its polls go through the cache.
    StaleAndLeased,
    /// As much as any load.
    Fresh,
}

/// loom's atomics, in the place of real words.
#[derive(Default)]
pub struct Words {
    atomics: HashMap<*mut u32, AtomicU32>,
    /// Each value that was written, and where.
    pub writes: RefCell<Vec<(*mut u32, u32)>>,
}

impl Words {
    pub fn new(words: impl IntoIterator<Item = (*mut u32, u32)>) -> Self {
        let atomics = words
            .into_iter()
            .map(|(word, value)| (word, AtomicU32::new(value)));
        Self {
            atomics: atomics.collect(),
            ..Self::default()
        }
    }

    pub fn has(&self, word: *mut u32) -> bool {
        self.atomics.contains_key(&word)
    }

    pub fn access(&self, word: *mut u32, access: Access) -> u32 {
        let atomic = &self.atomics[&word];
        match access {
            Access::Load | Access::LoadNear => atomic.load(Relaxed),
            Access::Store(value) => {
                atomic.store(value, Relaxed);
                self.writes.borrow_mut().push((word, value));
                0
            }
            Access::Swap(value) => atomic.swap(value, Relaxed),
            Access::Cas(old, new) => atomic
                .compare_exchange(old, new, Relaxed, Relaxed)
                .unwrap_or_else(|seen| seen),
            Access::Add(_) | Access::And(_) | Access::Or(_) => {
                unreachable!("no kernel here has a ledger")
            }
        }
    }
}
