//! A word of pinned memory, to which a stream copies the device's progress count.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::shelf::Piece;
use super::{Memory, Pool};
use crate::Result;

const CHUNK_BYTES: usize = 1 << 16;

/// It starts as zero.
pub struct Count {
    piece: Piece<()>,
    pool: Arc<Pool>,
}

impl Count {
    pub fn take(pool: &Arc<Pool>) -> Result<Self> {
        let new_chunk = || Memory::pinned(&pool.device, &pool.chores, CHUNK_BYTES);
        Ok(Self {
            piece: pool.counts.take(size_of::<u64>(), new_chunk)?,
            pool: pool.clone(),
        })
    }

    /// It orders nothing.
    pub fn word(&self) -> &AtomicU64 {
        let Piece { memory, offset, .. } = &self.piece;
        // SAFETY: the piece is an aligned word that this holds, and the host accesses it only atomically.
        unsafe { AtomicU64::from_ptr(memory.on_host.add(*offset).cast()) }
    }
}

impl Drop for Count {
    fn drop(&mut self) {
        self.word().store(0, Relaxed);
        self.pool.plan_trim(self.pool.counts.put(&mut self.piece));
    }
}
