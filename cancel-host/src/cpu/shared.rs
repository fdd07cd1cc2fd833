//! Gives each resident block its own contents of the shared statics, by swapping them in for its turn.

use std::mem::MaybeUninit;

use cancel_device::sys::registry::{SharedStatic, inventory};
use parking_lot::{Mutex, MutexGuard};

/// What shared memory starts as, so that reading it unwritten shows.
const UNDEFINED: u8 = 0xa5;

/// The statics exist once, so one block of all streams at a time holds them. It counts their turns.
static IN_USE: Mutex<u32> = Mutex::new(0);
/// After so many turns the lock goes to a stream that waits, or an endless kernel could keep it.
const TURNS_IN_A_ROW: u32 = 32;

fn bytes() -> usize {
    inventory::iter::<SharedStatic>()
        .map(|shared| shared.size)
        .sum()
}

/// # Safety
/// A host thread must have been frozen for good in a block's turn.
pub unsafe fn end_frozen_turn() {
    if bytes() != 0 {
        // SAFETY: that thread held it and will never run again, and the lock keeps no state for its holder.
        unsafe { IN_USE.force_unlock(Default::default()) };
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
        let mut turns = IN_USE.lock();
        self.swap();
        let result = turn();
        self.swap();
        *turns = (*turns + 1) % TURNS_IN_A_ROW;
        if *turns == 0 {
            MutexGuard::unlock_fair(turns);
        }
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
