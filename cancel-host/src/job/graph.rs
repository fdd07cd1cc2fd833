//! Launches that are captured once and replayed.

use std::marker::PhantomData;
use std::sync::Arc;

use cancel_device::Pod;
use parking_lot::Mutex;

use super::Job;
use super::run::Launched;
use super::timeline::Work;
use crate::backend::{Queue, Recording};
use crate::pool::Slot;
use crate::{Error, Result, Stream};

/// A CUDA graph of cancellable launches, and of whatever else was queued among them.
///
/// Each replay belongs to a [`Job`] of its own, with its own tokens, deadline and outcome. The
/// replays share a control block, so each job must be over before the next replay.
pub struct Graph<T: Pod = ()> {
    recording: Box<dyn Recording>,
    slot: Mutex<Arc<Slot>>,
    launched: Launched,
    result: PhantomData<fn() -> T>,
}

/// Ends a capture that an error or a panic cut short.
struct Capturing<'a>(&'a dyn Queue);

impl Drop for Capturing<'_> {
    fn drop(&mut self) {
        let _ = self.0.end_capture();
    }
}

impl<T: Pod> Graph<T> {
    /// Captures what `record` queues on `stream`, without running it.
    pub fn capture<'s>(
        stream: &'s impl Stream,
        record: impl FnOnce(&Job<'s, T>) -> Result<()>,
    ) -> Result<Self> {
        let job = Job::new(stream)?;
        job.run().capturing = true;
        job.queue.begin_capture()?;
        let capturing = Capturing(&*job.queue);
        record(&job)?;
        std::mem::forget(capturing);
        let recording = job.queue.end_capture()?;
        let run = job.run();
        let empty =
            || Error::invalid("the capture holds no cancellable launch: `launch!` through its job");
        let slot = Mutex::new(run.slot.clone().ok_or_else(empty)?);
        Ok(Self {
            recording,
            slot,
            launched: run.launched.clone(),
            result: PhantomData,
        })
    }
}

impl<T: Pod> Job<'_, T> {
    /// Queues a replay of `graph`, as the job's first launch.
    ///
    /// # Safety
    /// The memory that the captured launches use, and the modules of any plain ones, must still be alive.
    pub unsafe fn replay(&self, graph: &Graph<T>) -> Result<()> {
        let mut run = self.run();
        if run.slot.is_some() || run.capturing {
            return Err(Error::invalid(
                "a replay must be its job's first launch: make a new job for it",
            ));
        }
        if run.interval_ns.is_some() {
            return Err(Error::invalid(
                "a graph's launches poll at the default interval: remove `poll_interval`",
            ));
        }
        let mut slot = graph.slot.lock();
        if Arc::get_mut(&mut slot).is_none() {
            return Err(Error::invalid(
                "the graph's last replay is not over: wait for its job, or drop it",
            ));
        }
        if run.skips() {
            return Ok(());
        }
        let queue = &self.queue;
        let route = run.require_running(queue, &slot.pool, "replays")?;
        run.has_plain_work = true;
        if slot.record.is_used() {
            run.submit(route, queue, &slot, Work::default(), || {
                let bell = graph.launched.bell.iter();
                // SAFETY: the graph keeps the modules loaded whose tables these are.
                let silence =
                    |word: u64| unsafe { slot.pool.device.fill(&**queue, word as *mut u32, 0, 1) };
                bell.flat_map(|bell| bell.take_unsilenced())
                    .try_for_each(silence)?;
                slot.renew(&**queue)
            })?;
        }
        run.launched = Launched {
            step_queue: graph.launched.step_queue.and(Some(queue.id())),
            cooperative_queue: graph.launched.cooperative_queue.and(Some(queue.id())),
            ..graph.launched.clone()
        };
        run.attach(slot.clone());

        // SAFETY: the caller's promise.
        run.submit(route, queue, &slot, graph.launched.work(), || unsafe {
            graph.recording.replay(&**queue)
        })
        .map_err(|error| run.explain(error))
    }
}

impl<T: Pod> std::fmt::Debug for Graph<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names = self
            .launched
            .kernels
            .iter()
            .map(|kernel| &kernel.signature.name);
        f.debug_struct("Graph")
            .field("kernels", &Vec::from_iter(names))
            .finish_non_exhaustive()
    }
}
