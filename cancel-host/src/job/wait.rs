//! The ways to wait for a job.

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_io::Timer;
use cancel_device::Pod;
use futures_lite::FutureExt;

use super::Job;
use crate::backend::Fence;
use crate::signal::Signal;
use crate::{Error, Outcome, Result};

/// A cancelled kernel usually ends within this, which is less than a sleep would take.
const STOP_TIME: Duration = Duration::from_micros(40);
const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_millis(1);

/// What `job.await` awaits. Dropping it drops the job.
pub type JobFuture<'s, T> = Pin<Box<dyn Future<Output = Result<Outcome<T>>> + Send + 's>>;

impl<T: Pod> Job<'_, T> {
    /// Blocks until the job's launches have ended, and tells how. This is the quickest way to
    /// learn it: CUDA spins the thread, unless the context was told otherwise.
    pub fn wait(self) -> Result<Outcome<T>> {
        self.sync()
    }

    /// As [`wait`](Self::wait), but the thread sleeps, as it would under `.await`. A job that ends
    /// by itself is noticed within an eighth of the time waited, and within about a millisecond.
    pub fn wait_asleep(self) -> Result<Outcome<T>> {
        async_io::block_on(self.into_future())
    }

    /// As [`wait`](Self::wait), but the job can take more launches. `Completed` means that it has
    /// not stopped so far, so everything that its launches were to write is there.
    pub fn sync(&self) -> Result<Outcome<T>> {
        self.run().outcome()
    }

    /// As [`sync`](Self::sync), but asleep, and for no longer than `limit`. That does not cancel
    /// the job: it gives [`Error::StillRunning`], which tells whether a cancel is going unheeded.
    ///
    /// Dropping the job would then wait for it. [`detach`](Self::detach) does not.
    pub fn wait_timeout(&self, limit: Duration) -> Result<Outcome<T>> {
        let mut run = self.run();
        let ended = async {
            passed(run.fences()?, &self.signal).await;
            Ok(())
        };
        async_io::block_on(ended.or(async {
            Timer::after(limit).await;
            Err(Error::StillRunning {
                cancelled: self.signal.cause(),
            })
        }))?;
        run.outcome()
    }

    /// Cancels the job and does not wait. The kernels' buffers must outlive them all the same.
    /// A background thread keeps the control block until they end, and logs any failure.
    pub fn detach(mut self) {
        self.cancel();
        let Some(run) = self.run.get_mut().take() else {
            return;
        };
        // Sealed now, the lanes never touch their streams again.
        let fences = run.fences().unwrap_or_default();
        if !all_passed(&fences) {
            std::thread::spawn(move || {
                async_io::block_on(passed(fences, &run.signal));
                drop(run);
            });
        }
    }
}

impl<'s, T: Pod> IntoFuture for Job<'s, T> {
    type Output = Result<Outcome<T>>;
    type IntoFuture = JobFuture<'s, T>;

    /// Waits on any executor, without spinning.
    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let fences = self.run().fences()?;
            passed(fences, &self.signal).await;
            self.wait()
        })
    }
}

fn all_passed(fences: &[Arc<dyn Fence>]) -> bool {
    fences.iter().all(|fence| fence.is_passed() != Ok(false))
}

/// Looks at the fences less and less often, and closely again once the job is cancelled.
async fn passed(fences: Vec<Arc<dyn Fence>>, signal: &Signal) {
    let mut since = Instant::now();
    let mut cancelled = false;
    while !all_passed(&fences) {
        let raised = signal.raised.listen();
        if !cancelled && signal.cause().is_some() {
            (cancelled, since) = (true, Instant::now());
        }
        let waited = since.elapsed();
        if !cancelled || waited > STOP_TIME {
            let nap = async {
                Timer::after((waited / 8).clamp(SHORTEST_NAP, LONGEST_NAP)).await;
            };
            raised.or(nap).await;
        }
    }
}
