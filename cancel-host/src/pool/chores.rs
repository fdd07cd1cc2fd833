//! Freeing and unloading, which wait for every running kernel and hold up launches meanwhile.
//!
//! The thread that drops something may be the one that was to cancel those kernels. So a chore waits
//! until no job of the context is running.

use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

/// Chores take less than this, unless they wait for a plain kernel.
const USUAL_TIME: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Chores {
    state: Mutex<State>,
    /// Notified when a thread stops working.
    paused: Condvar,
}

#[derive(Default)]
struct State {
    holds: usize,
    waiting: Vec<Box<dyn FnOnce() + Send>>,
    /// The thread that is doing them.
    worker: Option<ThreadId>,
}

/// Keeps chores from starting. When the last is dropped, a background thread does those that wait.
pub struct Hold(Arc<Chores>);

impl Chores {
    /// Does it now, unless there is a hold.
    pub fn add(&self, chore: impl FnOnce() + Send + 'static) {
        let mut state = self.state.lock();
        state.waiting.push(Box::new(chore));
        self.work(state);
    }

    pub fn hold(self: &Arc<Self>) -> Hold {
        self.state.lock().holds += 1;
        Hold(self.clone())
    }

    /// A hold for a job that is about to launch. A chore that has started would wait for that job.
    pub fn hold_for_launch(self: &Arc<Self>) -> Hold {
        let mut state = self.state.lock();
        state.holds += 1;
        self.paused
            .wait_while(&mut state, |state| state.worker.is_some());
        Hold(self.clone())
    }

    #[cfg_attr(not(feature = "driver"), expect(dead_code))]
    pub fn is_idle(&self) -> bool {
        self.state.lock().holds == 0
    }

    /// Does those that wait in spite of any hold, so that they do not pile up in a context that is never idle.
    #[cfg_attr(not(feature = "driver"), expect(dead_code))]
    pub fn do_now(&self) {
        let chores = std::mem::take(&mut self.state.lock().waiting);
        chores.into_iter().for_each(|chore| chore());
    }

    /// Gives the background thread time to finish, since the caller may destroy the context next.
    pub fn linger(&self) {
        let is_busy = |state: &mut State| {
            state.holds == 0 && (state.worker.is_some() || !state.waiting.is_empty())
        };
        self.paused
            .wait_while_for(&mut self.state.lock(), is_busy, USUAL_TIME);
    }

    fn work(&self, mut state: MutexGuard<State>) {
        let this_thread = Some(thread::current().id());
        if state.holds > 0 || state.worker == this_thread {
            return;
        }
        self.paused
            .wait_while(&mut state, |state| state.worker.is_some());
        state.worker = this_thread;
        while state.holds == 0 && !state.waiting.is_empty() {
            let chores = std::mem::take(&mut state.waiting);
            MutexGuard::unlocked(&mut state, || chores.into_iter().for_each(|chore| chore()));
        }
        state.worker = None;
        self.paused.notify_all();
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.holds -= 1;
        if state.holds == 0 && state.worker.is_none() && !state.waiting.is_empty() {
            let chores = self.0.clone();
            blocking::unblock(move || chores.work(chores.state.lock())).detach();
        }
    }
}
