//! A job's launches on one stream, and the fence that tells when they have ended.
//!
//! A fence per launch would cost more than the launch may. One at the wait alone would also wait
//! for whatever other jobs queued meanwhile, which may be endless. So a lane is sealed with a fence
//! when its job waits, or when another job is about to launch on the stream.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::Result;
use crate::backend::{Fence, Queue};
use crate::pool::Pool;

/// The lane that launched last on a stream. It is locked during a launch.
type Turn = Mutex<Weak<Lane>>;

static TURNS: Mutex<BTreeMap<usize, Weak<Turn>>> = Mutex::new(BTreeMap::new());

pub struct Lane {
    pub queue: Arc<dyn Queue>,
    pool: Arc<Pool>,
    turn: Arc<Turn>,
    /// `None` while the lane's latest launch has no fence behind it.
    fence: Mutex<Option<Result<Arc<dyn Fence>>>>,
}

impl Lane {
    pub fn new(queue: Arc<dyn Queue>, pool: Arc<Pool>) -> Arc<Self> {
        let mut turns = TURNS.lock();
        let entry = turns.entry(queue.id()).or_default();
        let turn = entry.upgrade().unwrap_or_default();
        *entry = Arc::downgrade(&turn);
        drop(turns);
        Arc::new(Self {
            queue,
            pool,
            turn,
            fence: Mutex::new(None),
        })
    }

    /// Runs `submit`, which queues work of this lane's.
    pub fn extend(self: &Arc<Self>, submit: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut last = self.turn.lock();
        if last.as_ptr() != Arc::as_ptr(self) {
            seal(&last);
            *last = Arc::downgrade(self);
        }
        // After a failure the old fence still holds, and a new one would wait for other jobs' work.
        submit()?;
        *self.fence.lock() = None;
        if self.queue.is_per_thread() {
            seal(&last);
        }
        Ok(())
    }

    /// The fence behind the lane's launches.
    pub fn seal(&self) -> Result<Arc<dyn Fence>> {
        let fence = || self.pool.device.fence(&*self.queue).map(Arc::from);
        self.fence.lock().get_or_insert_with(fence).clone()
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        let mut turns = TURNS.lock();
        // The turn is let go under the lock, so that exactly one lane finds itself the last.
        if Arc::strong_count(&std::mem::take(&mut self.turn)) == 1 {
            turns.remove(&self.queue.id());
        }
    }
}

/// An error stays with the lane, whose own job reports it.
fn seal(lane: &Weak<Lane>) {
    if let Some(lane) = lane.upgrade() {
        let _ = lane.seal();
    }
}

/// Seals whichever lane launched last on the queue, before a capture would swallow its fence.
pub fn seal_last_on(queue: &dyn Queue) {
    let turn = TURNS.lock().get(&queue.id()).and_then(Weak::upgrade);
    if let Some(turn) = turn {
        seal(&turn.lock());
    }
}
