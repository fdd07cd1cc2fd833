//! The part of a job that other threads reach. Nothing that cancels makes a CUDA call or waits for one.

use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Instant;

use cancel_device::control::Status;
use event_listener::Event;
use parking_lot::Mutex;

use crate::Cause;
use crate::doorbell::Ring;
use crate::pool::{GpuClock, Slot};

#[derive(Default)]
pub struct Signal {
    state: Mutex<State>,
    /// Notified by a cancel, after which the job is about to end.
    pub raised: Event,
    lookouts: Mutex<Vec<Lookout>>,
}

/// Raises the signal if its event has come. A thread that spins calls it with the count of its rounds, and so
/// learns of the event long before a sleeping thread would.
type Lookout = Arc<dyn Fn(&Signal, usize) + Send + Sync>;

#[derive(Default)]
struct State {
    cause: Option<Cause>,
    raised_at: Option<Instant>,
    /// From the job's first launch until its end.
    slot: Option<Arc<Slot>>,
    ring: Option<Arc<Ring>>,
    /// How many threads are spinning in a wait, and will see a stop at once.
    spinners: u32,
    /// The device's count before the job, and the most that it has been seen to add.
    progress_base: u64,
    progress: u64,
    /// These two are as they were when the slot was let go.
    had_verdict: bool,
    last_stopper_polls: u32,
}

impl State {
    fn want_ring(&self) {
        if let Some(ring) = &self.ring {
            ring.want(self.spinners > 0);
        }
    }

    fn status(&self) -> Option<Status> {
        self.slot.as_ref().map(|slot| slot.record.status())
    }

    fn has_verdict(&self) -> bool {
        (self.status()).map_or(self.had_verdict, |it| {
            it.found | it.failed | it.aborted != 0
        })
    }

    fn stopper_polls(&self) -> u32 {
        self.status().map_or(self.last_stopper_polls, |it| it.polls)
    }

    fn see_progress(&mut self, count: u64) -> u64 {
        self.progress = self.progress.max(count.saturating_sub(self.progress_base));
        self.progress
    }
}

impl Signal {
    /// Cancels the job. The first cause is kept.
    pub fn raise(&self, cause: Cause) {
        let mut state = self.state.lock();
        if state.cause.is_some() {
            return;
        }
        if let Some(slot) = &state.slot {
            slot.record.signal();
        }
        state.want_ring();
        (state.cause, state.raised_at) = (Some(cause), Some(Instant::now()));
        drop(state);
        self.raised.notify(usize::MAX);
        tracing::debug!(%cause, "job cancelled");
    }

    pub fn cause(&self) -> Option<Cause> {
        self.state.lock().cause
    }

    /// Whether it was raised so long ago that no thread which starts from now on will run.
    pub fn is_stop_certain(&self) -> bool {
        self.state
            .lock()
            .raised_at
            .is_some_and(|raised| raised.elapsed() > GpuClock::STOP_IS_CERTAIN)
    }

    /// A fault has ended a launch. This stops the job's others.
    pub fn retire_slot(&self) {
        self.state
            .lock()
            .slot
            .as_deref()
            .inspect(|slot| slot.retire());
    }

    pub fn attach(&self, slot: &Arc<Slot>, ring: Option<Arc<Ring>>) {
        let mut state = self.state.lock();
        if state.cause.is_some() {
            slot.record.signal();
        }
        state.progress_base = slot.progress();
        (state.slot, state.ring) = (Some(slot.clone()), ring);
        if state.cause.is_some() {
            state.want_ring();
        }
    }

    /// Has the doorbell rung if a thread of the job has stopped it.
    pub fn ring_for_verdict(&self) {
        let state = self.state.lock();
        if state.has_verdict() {
            state.want_ring();
        }
    }

    /// Calls `is_over` until it says so. Meanwhile this thread rings for a stop, which is quicker than
    /// waking another to do it.
    pub fn spin_until(&self, mut is_over: impl FnMut() -> bool) {
        let ring = {
            let mut state = self.state.lock();
            state.spinners += 1;
            state.ring.clone()
        };
        let lookouts = self.lookouts.lock().clone();
        for round in 0.. {
            if let Some(ring) = &ring {
                ring.send_if_wanted();
            }
            if is_over() {
                break;
            }
            self.ring_for_verdict();
            lookouts.iter().for_each(|lookout| lookout(self, round));
        }
        self.state.lock().spinners -= 1;
    }

    pub fn add_lookout(&self, lookout: impl Fn(&Self, usize) + Send + Sync + 'static) {
        self.lookouts.lock().push(Arc::new(lookout));
    }

    /// After this, no cancel can reach the slot's next job.
    pub fn release(&self) {
        let mut state = self.state.lock();
        state.had_verdict = state.has_verdict();
        state.last_stopper_polls = state.stopper_polls();
        (state.slot, state.ring) = (None, None);
    }

    /// Whether a thread has finished, failed or aborted.
    pub fn has_verdict(&self) -> bool {
        self.state.lock().has_verdict()
    }

    /// In a sweep, how many polls the chosen thread has come to.
    pub fn stopper_polls(&self) -> u32 {
        self.state.lock().stopper_polls()
    }

    pub fn progress(&self) -> u64 {
        let mut state = self.state.lock();
        let count = state
            .slot
            .as_ref()
            .map_or(0, |slot| slot.record.status().progress);
        state.see_progress(count)
    }

    /// Takes in the count that was read from the device itself.
    pub fn see_progress(&self, count: u64) {
        self.state.lock().see_progress(count);
    }

    /// Raises the signal when `event` completes, for as long as the result is kept.
    ///
    /// The event is polled once, with a waker that raises. So the store happens inside the token's
    /// `cancel()` or on the timer's thread, and needs no executor. It must wake only when it is ready.
    pub fn watch(
        self: &Arc<Self>,
        cause: Cause,
        event: impl Future<Output = ()> + Send + 'static,
    ) -> Watch {
        let waker = Waker::from(Arc::new(Trigger {
            signal: self.clone(),
            cause,
        }));
        let mut event = Box::pin(event);
        if event
            .as_mut()
            .poll(&mut Context::from_waker(&waker))
            .is_ready()
        {
            self.raise(cause);
        }
        event
    }
}

pub type Watch = Pin<Box<dyn Future<Output = ()> + Send>>;

struct Trigger {
    signal: Arc<Signal>,
    cause: Cause,
}

impl Wake for Trigger {
    fn wake(self: Arc<Self>) {
        self.signal.raise(self.cause);
    }
}
