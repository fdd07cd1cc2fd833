//! What jobs share in one context, so that a job makes no CUDA call to get its control block.
//!
//! # Invariants
//!
//! 1. A slot returns to the pool only when no kernel can touch it. A forgotten job keeps its slot,
//!    and with it the pool's memory. After a fault that is not certain, so the slot is retired.
//! 2. The host's records are our own memory, which the driver only pins. Destroying a context does
//!    not free them, so a late cancel is harmless.
//! 3. No word of a free slot's device memory holds its epoch, so its next job starts clean.

mod chores;
mod clock;
mod count;
mod memory;
mod record;
mod shelf;
mod slot;
mod stock;

use std::sync::Arc;

pub use self::chores::{Chores, Hold};
pub use self::clock::GpuClock;
pub use self::count::Count;
pub use self::memory::Memory;
pub use self::record::Record;
pub use self::slot::Slot;
pub use self::stock::Pool;
use crate::Result;
use crate::backend::Device;

/// Getting memory may wait for a kernel, so a new pool takes some of each kind at once.
pub fn stocked(device: Arc<dyn Device>) -> Result<Arc<Pool>> {
    let pool = Pool::empty(device);
    for result_bytes in [0, cancel_device::control::MAX_RESULT] {
        Slot::take(&pool, result_bytes)?;
    }
    Count::take(&pool)?;
    Ok(pool)
}
