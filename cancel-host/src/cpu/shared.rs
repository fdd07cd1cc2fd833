//! Gives each resident block its own contents of the shared statics, by swapping them in for its turn.

use std::mem::MaybeUninit;

use cancel_device::sys::registry::{SharedStatic, inventory};
use parking_lot::Mutex;

/// What shared memory starts as, so that reading it unwritten shows.
const UNDEFINED: u8 = 0xa5;

/// The statics exist once, so one block of all streams at a time holds them.
static IN_USE: Mutex<()> = Mutex::new(());

fn bytes() -> usize {
    inventory::iter::<SharedStatic>()
        .map(|shared| shared.size)
        .sum()
}

/// # Safety
/// A host thread must have been frozen for good in a block's turn.
pub unsafe fn end_frozen_turn() {
    if bytes() != 0 {
        // SAFETY: that thread held it.
        unsafe { IN_USE.force_unlock() };
    }
}

/// One block's contents, end to end. Empty before its first turn.
#[derive(Default)]
pub struct SharedMemory(Vec<MaybeUninit<u8>>);

impl SharedMemory {
    pub fn with<T>(&mut self, turn: impl FnOnce() -> T) -> T {
        let bytes = bytes();
        if bytes == 0 {
            return turn();
        }
        self.0.resize(bytes, MaybeUninit::new(UNDEFINED));
        let _held = IN_USE.lock();
        self.swap();
        let result = turn();
        self.swap();
        result
    }

    fn swap(&mut self) {
        let mut own = self.0.as_mut_ptr();
        for shared in inventory::iter::<SharedStatic> {
            // SAFETY: the lock is held, no thread is running, and `own` has room for every static.
            unsafe {
                std::ptr::swap_nonoverlapping(own, (shared.address)().cast(), shared.size);
                own = own.add(shared.size);
            }
        }
    }
}
