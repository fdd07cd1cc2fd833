//! Looks at a job's launches, from a thread that need not hold the job.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_lite::FutureExt;
use futures_lite::future::yield_now;

use super::timeline::{Stage, Timeline};
use crate::background::sleep;
use crate::signal::Signal;

/// A cancelled kernel usually ends within this, even if a thread must first wake up to ring the doorbell.
/// The shortest sleep would take longer.
const STOP_TIME: Duration = Duration::from_micros(200);
const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_millis(1);
/// The same for launches that nobody waits for, of which there may be very many.
const LONGEST_IDLE_NAP: Duration = Duration::from_millis(50);

/// The launches that a job had at one time.
pub struct Pending {
    pub timelines: Vec<Timeline>,
    pub signal: Arc<Signal>,
    /// All are cancellable kernels, so those that are still queued after a stop need no waiting for.
    pub may_be_void: bool,
}

impl Pending {
    pub fn stage(&self, timeline: &Timeline) -> Stage {
        let stage = timeline.stage(self.may_be_void && self.signal.is_stop_certain());
        if let Stage::Ended(Err(_)) = stage {
            self.signal.retire_slot();
        }
        stage
    }

    pub fn is_over(&self) -> bool {
        // Every timeline is looked at, since a fault in a later one is what stops an earlier one.
        let running = self
            .timelines
            .iter()
            .filter(|timeline| matches!(self.stage(timeline), Stage::Running));
        running.count() == 0
    }

    /// Looks less and less often, and closely again once the job is cancelled.
    pub async fn over(&self) {
        let mut since = Instant::now();
        let mut cancelled = false;
        while !self.is_over() {
            let raised = self.signal.raised.listen();
            self.signal.ring_for_verdict();
            if !cancelled && self.signal.cause().is_some() {
                (cancelled, since) = (true, Instant::now());
            }
            let waited = since.elapsed();
            if !cancelled || waited > STOP_TIME {
                raised
                    .or(sleep((waited / 8).clamp(SHORTEST_NAP, LONGEST_NAP)))
                    .await;
            } else {
                yield_now().await;
            }
        }
    }

    /// As [`Self::over`], where nobody is in a hurry.
    pub async fn over_at_leisure(&self) {
        let since = Instant::now();
        while !self.is_over() {
            sleep((since.elapsed() / 8).clamp(SHORTEST_NAP, LONGEST_IDLE_NAP)).await;
        }
    }
}
