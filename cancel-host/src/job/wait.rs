//! The ways to wait for a job.

use std::pin::Pin;
use std::time::{Duration, Instant};

use cancel_device::Pod;
use futures_lite::FutureExt;
use futures_lite::future::block_on;

use super::settle::Waiter;
use super::timeline::Timeline;
use super::{Job, held};
use crate::background::{self, sleep};
use crate::{Error, Outcome, Result};

/// What `job.await` awaits. Dropping it drops the job.
pub type JobFuture<'s, T> = Pin<Box<dyn Future<Output = Result<Outcome<T>>> + Send + 's>>;

impl<T: Pod> Job<'_, T> {
    /// Blocks until the job's launches are over, and tells how they ended. This is the quickest way to
    /// learn it: the thread spins, and rings the doorbell itself.
    ///
    /// A cancelled job does not wait for its turn behind other work: its queued launches will touch nothing.
    pub fn wait(self) -> Result<Outcome<T>> {
        self.run().outcome(Waiter::Rings)
    }

    /// As [`wait`](Self::wait), but the thread sleeps, as it would under `.await`. A job that ends
    /// by itself is noticed within an eighth of the time waited, and within about a millisecond.
    pub fn wait_asleep(self) -> Result<Outcome<T>> {
        block_on(self.sleep_until_over())
    }

    async fn sleep_until_over(self) -> Result<Outcome<T>> {
        let pending = self.run().pending()?;
        pending.over().await;
        drop(pending);
        self.run().outcome(Waiter::OnlyLooks)
    }

    /// As [`wait`](Self::wait), but the job can take more launches. `Completed` means that it has
    /// not stopped so far, so everything that its launches were to write is there.
    pub fn sync(&self) -> Result<Outcome<T>> {
        // Unlocked meanwhile: another thread's launch may be what ends the job.
        let pending = self.run().pending()?;
        self.signal.spin_until(|| pending.is_over());
        self.run().outcome(Waiter::Rings)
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
            let pending = run.pending()?;
            if pending.is_over() {
                return run.outcome(Waiter::OnlyLooks);
            }
            drop(run);
            if left().is_zero() {
                break;
            }
            block_on(pending.over().or(sleep(left())));
        }
        Err(Error::StillRunning {
            cancelled: self.signal.cause(),
        })
    }

    /// Cancels the job and does not wait. The kernels' buffers must outlive them all the same.
    /// A background thread keeps the control block until they end, and logs any failure.
    pub fn detach(mut self) {
        self.cancel();
        let pending = self.run().pending();
        if let Some(pending) = pending.ok().filter(|pending| !pending.is_over()) {
            pending.timelines.iter().for_each(Timeline::release_stream);
            self.run().may_block = false;
            let run = self.run.get_mut().take();
            background::spawn(async move {
                pending.over_at_leisure().await;
                drop((pending, run));
            });
        }
    }
}

impl<'s, T: Pod> IntoFuture for Job<'s, T> {
    type Output = Result<Outcome<T>>;
    type IntoFuture = JobFuture<'s, T>;

    /// Waits on any executor. It sleeps, but for a moment after a stop.
    fn into_future(self) -> Self::IntoFuture {
        self.run().may_block = false;
        Box::pin(self.sleep_until_over())
    }
}
