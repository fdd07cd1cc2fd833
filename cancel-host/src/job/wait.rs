//! The ways to wait for a job.

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_io::Timer;
use cancel_device::Pod;
use futures_lite::FutureExt;
use futures_lite::future::block_on;

use super::{Job, held};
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
    /// learn it: the thread spins, and rings the doorbell itself.
    pub fn wait(self) -> Result<Outcome<T>> {
        self.run().outcome()
    }

    /// As [`wait`](Self::wait), but the thread sleeps, as it would under `.await`. A job that ends
    /// by itself is noticed within an eighth of the time waited, and within about a millisecond.
    pub fn wait_asleep(self) -> Result<Outcome<T>> {
        block_on(self.into_future())
    }

    /// As [`wait`](Self::wait), but the job can take more launches. `Completed` means that it has
    /// not stopped so far, so everything that its launches were to write is there.
    pub fn sync(&self) -> Result<Outcome<T>> {
        // Unlocked meanwhile: another thread's launch may be what ends the job.
        let fences = self.run().fences()?;
        self.signal.spin_until(|| all_passed(&fences));
        self.run().outcome()
    }

    /// As [`sync`](Self::sync), but asleep, and for no longer than `limit`. That does not cancel
    /// the job: it gives [`Error::StillRunning`], which tells whether a cancel is going unheeded.
    ///
    /// Dropping the job would then wait for it. [`detach`](Self::detach) does not.
    pub fn wait_timeout(&self, limit: Duration) -> Result<Outcome<T>> {
        let start = Instant::now();
        let left = || limit.saturating_sub(start.elapsed());
        // Another thread may hold the job in a launch that blocks, or add launches meanwhile.
        while let Some(mut run) = self.run.try_lock_for(left()).map(held) {
            let fences = run.fences()?;
            if all_passed(&fences) {
                return run.outcome();
            }
            drop(run);
            if left().is_zero() {
                break;
            }
            block_on(passed(fences, &self.signal).or(sleep(left())));
        }
        Err(Error::StillRunning {
            cancelled: self.signal.cause(),
        })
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
            // A stream of cudarc's may be all that keeps the context alive.
            let queue = self.queue.clone();
            std::thread::spawn(move || {
                block_on(passed(fences, &run.signal));
                drop((run, queue));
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

/// Ends `time` from now. Only the timers' own thread runs them, so no wait delays a deadline.
pub(super) fn sleep(time: Duration) -> impl Future<Output = ()> {
    let timer = Timer::after(time);
    async {
        timer.await;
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
        signal.ring_for_verdict();
        if !cancelled && signal.cause().is_some() {
            (cancelled, since) = (true, Instant::now());
        }
        let waited = since.elapsed();
        if !cancelled || waited > STOP_TIME {
            let nap = (waited / 8).clamp(SHORTEST_NAP, LONGEST_NAP);
            raised.or(sleep(nap)).await;
        }
    }
}
