//! Work of a job that has no PTX, and so cannot be cut.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use cancel_device::Pod;

use super::Job;
use crate::Result;
use crate::backend::Queue;
use crate::pool::Pool;

impl<T: Pod> Job<'_, T> {
    /// Calls `work`, which queues something on the job's stream that cannot be cut: a call of cuBLAS, a copy,
    /// a plain kernel or a graph of your own. Every wait for the job then covers that, and so does dropping it.
    ///
    /// If the job has stopped, `work` is not called. This gives `None`, and the job will not be `Completed`.
    /// What was queued before the stop runs all the same, on whatever the launches before it have left.
    pub fn enqueue<R>(&self, work: impl FnOnce() -> R) -> Result<Option<R>> {
        self.enqueue_on(&self.queue, work)
    }

    pub(crate) fn enqueue_on<R>(
        &self,
        queue: &Arc<dyn Queue>,
        work: impl FnOnce() -> R,
    ) -> Result<Option<R>> {
        let slot = {
            let mut run = self.run();
            if run.skips() {
                return Ok(None);
            }
            run.has_plain_work = true;
            match run.slot.clone() {
                Some(slot) => slot,
                None => run.slot_in(&pool_of(&**queue)?)?,
            }
        };
        // Unlocked meanwhile, so `work` may use the job. It may have queued something before a panic.
        let result = catch_unwind(AssertUnwindSafe(work));
        let mut run = self.run();
        // It may be a replay of the job's own launches.
        let launches = run.launched.work();
        let route = run.route(queue, &slot.pool);
        let marked = route.and_then(|route| run.submit(route, queue, &slot, launches, || Ok(())));
        let result = result.unwrap_or_else(|panic| resume_unwind(panic));
        marked
            .map(|()| Some(result))
            .map_err(|error| run.explain(error))
    }
}

/// The pool for a job that has launched no kernel yet, and so has only its stream to go by.
#[cfg_attr(not(feature = "driver"), expect(unused_variables))]
fn pool_of(queue: &dyn Queue) -> Result<Arc<Pool>> {
    #[cfg(feature = "driver")]
    if let Ok(stream) = crate::backend::downcast::<crate::gpu::GpuStream>(queue) {
        return stream.pool();
    }
    crate::cpu::POOL.clone()
}
