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
    /// As much as any load.
    Fresh,
}

/// loom's atomics, in the place of real words.
#[derive(Default)]
pub struct Words {
    atomics: HashMap<*mut u32, AtomicU32>,
    /// Any other word is always current. Those are ones that no thread writes, or that only speed
    /// rests on, and each would multiply the schedules.
    others: RefCell<HashMap<*mut u32, u32>>,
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
        let Some(atomic) = self.atomics.get(&word) else {
            let mut others = self.others.borrow_mut();
            return match access {
                Access::Store(value) => others.insert(word, value).unwrap_or(0),
                Access::Load | Access::LoadNear => others.get(&word).copied().unwrap_or(0),
                _ => unreachable!("a word that threads race for is an atomic"),
            };
        };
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
            // loom would let it overwrite a store that races with it, which no GPU does.
            Access::Or(0) => 0,
            Access::Add(_) | Access::And(_) | Access::Or(_) => {
                unreachable!("no kernel here has a ledger")
            }
        }
    }
}
