//! A job's launches on one stream, and whether they are over.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, ThreadId};

use crate::Result;
use crate::backend::{Ending, Queue, Span};
use crate::pool::{Count, Slot};

/// Ended launches are not looked for among fewer than this.
const FEW: usize = 32;

/// A clone is a view of the launches so far.
#[derive(Clone)]
pub struct Timeline {
    /// It is never used. A stream of cudarc's may be all that keeps the context alive.
    queue: Arc<dyn Queue>,
    /// For a handle that means another stream on each thread.
    thread: Option<ThreadId>,
    /// In the stream's order. The first may have ended.
    spans: Vec<Arc<dyn Span>>,
    prune_at: usize,
    /// Set once it is [`Stage::Void`], which it then stays. It orders nothing.
    is_void: Arc<AtomicBool>,
    /// Where the progress count is copied after each launch. Other streams' copies would race with these.
    count: Option<Arc<Count>>,
}

/// What is being queued.
#[derive(Clone, Copy, Default)]
pub struct Work {
    /// It may run until it is cancelled.
    pub may_need_cancel: bool,
    pub counts_progress: bool,
}

pub enum Stage {
    Running,
    /// Each launch has ended, or will end at its entry: its turn had not come when the stop was certain.
    Void,
    Ended(Result<()>),
}

fn thread_of(queue: &dyn Queue) -> Option<ThreadId> {
    queue.is_per_thread().then(|| thread::current().id())
}

impl Timeline {
    pub fn new(queue: &Arc<dyn Queue>) -> Self {
        Self {
            thread: thread_of(&**queue),
            queue: queue.clone(),
            spans: Vec::with_capacity(1),
            prune_at: FEW,
            is_void: Arc::default(),
            count: None,
        }
    }

    pub fn is_on(&self, queue: &dyn Queue) -> bool {
        self.queue.id() == queue.id() && self.thread == thread_of(queue)
    }

    /// Runs `submit`, which queues work of the job that has `slot`.
    pub fn extend(
        &mut self,
        slot: &Slot,
        work: Work,
        mut submit: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        // The end of the last launch must be marked before this one starts.
        self.release_stream();
        if self.spans.len() >= self.prune_at {
            self.spans.drain(..self.ended());
            self.prune_at = FEW.max(2 * self.spans.len());
        }
        if work.counts_progress && self.count.is_none() {
            self.count = Some(Arc::new(Count::take(&slot.pool)?));
        }
        let count = self.count.as_ref().filter(|_| work.counts_progress);
        let ending = Ending {
            may_need_cancel: work.may_need_cancel,
            count: count.map(|count| {
                [slot.count(), count.word().as_ptr()].map(<*mut u64>::expose_provenance)
            }),
        };
        // SAFETY: the timeline and the slot are kept until its launches have ended.
        self.spans
            .push(unsafe { slot.pool.device.track(&*self.queue, ending, &mut submit)? });
        Ok(())
    }

    /// See [`Span::release_stream`].
    pub fn release_stream(&self) {
        self.spans.last().inspect(|last| last.release_stream());
    }

    /// How many of the spans are known to have ended well.
    fn ended(&self) -> usize {
        self.spans
            .partition_point(|span| span.has_ended() == Ok(true))
    }

    /// `is_stop_certain` says that no thread that starts from now on will run.
    pub fn stage(&self, is_stop_certain: bool) -> Stage {
        match self.spans.last().map_or(Ok(true), |last| last.has_ended()) {
            Ok(false) => {}
            ended => return Stage::Ended(ended.map(drop)),
        }
        if is_stop_certain
            && self
                .spans
                .get(self.ended())
                .is_some_and(|next| next.has_begun() == Ok(false))
        {
            self.is_void.store(true, Relaxed);
        }
        match is_stop_certain && self.is_void.load(Relaxed) {
            true => Stage::Void,
            false => Stage::Running,
        }
    }

    /// The device's count after the last of its launches that has ended.
    pub fn progress(&self) -> u64 {
        self.count
            .as_ref()
            .map_or(0, |count| count.word().load(Relaxed))
    }
}
