//! Where a job's work goes: to run at once, or into a graph.

use std::sync::Arc;

use super::run::{Launched, Run};
use super::timeline::{Timeline, Work};
use crate::backend::Queue;
use crate::pool::{Pool, Slot};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Runs,
    /// That of a [`Graph`](crate::Graph), which hands its control block from one job to the next.
    OwnCapture,
    /// One that the user began. The launches stay this job's, whenever they are replayed.
    UsersCapture,
}

/// What the launches in a user's graph need, for as long as that lives.
struct Captured {
    slot: Arc<Slot>,
    launched: Launched,
}

impl Drop for Captured {
    /// The slot's next job counts on from there, and no job may have waited for the last replay.
    fn drop(&mut self) {
        if self.launched.work().counts_progress && self.slot.read_progress().is_err() {
            self.slot.retire();
        }
    }
}

impl Run {
    pub fn route(&self, queue: &Arc<dyn Queue>, pool: &Pool) -> Result<Route> {
        match (self.capturing, pool.device.is_capturing(&**queue)?) {
            (false, false) => Ok(Route::Runs),
            (true, true) => Ok(Route::OwnCapture),
            (false, true) if !queue.has_own_capture() => Ok(Route::UsersCapture),
            (false, true) => Err(Error::invalid(
                "this stream is being captured: launch through the job that `Graph::capture` hands out",
            )),
            (true, false) => Err(Error::invalid(
                "this stream is not part of the capture: make it wait for an event of the capturing stream",
            )),
        }
    }

    /// For work that no graph can hold.
    pub fn require_running(
        &self,
        queue: &Arc<dyn Queue>,
        pool: &Pool,
        what: &str,
    ) -> Result<Route> {
        match self.route(queue, pool)? {
            Route::Runs => Ok(Route::Runs),
            _ => Err(Error::invalid(format!(
                "a graph cannot hold {what}: launch those outside the capture"
            ))),
        }
    }

    /// Runs `submit`, which queues work on `queue`. The job waits for that, unless it goes into a graph.
    pub fn submit(
        &mut self,
        route: Route,
        queue: &Arc<dyn Queue>,
        slot: &Arc<Slot>,
        work: Work,
        mut submit: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        if route == Route::UsersCapture {
            let captured = Captured {
                slot: slot.clone(),
                launched: self.launched.clone(),
            };
            slot.pool
                .device
                .keep_with_capture(&**queue, Box::new(captured))?;
        }
        if route != Route::Runs {
            return submit();
        }
        self.hold
            .get_or_insert_with(|| slot.pool.chores.hold_for_launch());
        let known = self
            .timelines
            .iter()
            .position(|timeline| timeline.is_on(&**queue));
        let timeline = known.unwrap_or_else(|| {
            self.timelines.reserve_exact(1);
            self.timelines.push(Timeline::new(queue));
            self.timelines.len() - 1
        });
        self.timelines[timeline].extend(slot, work, submit)
    }
}
