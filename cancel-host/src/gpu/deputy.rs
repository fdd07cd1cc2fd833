//! A thread that makes a driver call for one that must not block in it.
//!
//! While one thread frees memory, most calls of the others wait, and freeing waits for every running kernel.
//! So a thread that made such a call just after launching an endless kernel could never cancel that.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

/// The deputy stays awake for this long after a call, since waking it takes longer than a launch.
const WAKEFUL: Duration = Duration::from_micros(100);
/// A wait gives its core to other threads after this, which costs more than most calls take.
const SPIN: Duration = Duration::from_micros(10);
/// A call that takes longer than this is taken to be held up.
const PATIENCE: Duration = Duration::from_millis(1);

type Call = Box<dyn FnOnce() + Send>;

pub struct Deputy {
    calls: Sender<Call>,
    is_in_call: Arc<AtomicBool>,
}

impl Deputy {
    pub fn new() -> Self {
        let ((calls, requests), is_in_call) = (mpsc::channel(), Arc::<AtomicBool>::default());
        let flag = is_in_call.clone();
        std::thread::spawn(move || {
            while let Some(call) = next(&requests) {
                flag.store(true, Relaxed);
                call();
                flag.store(false, Relaxed);
            }
        });
        Self { calls, is_in_call }
    }

    /// Has `call` made, and returns once it `is_done` or the deputy is held up.
    pub fn make(&self, call: impl FnOnce() + Send + 'static, is_done: impl Fn() -> bool) {
        let _ = self.calls.send(Box::new(call));
        let start = Instant::now();
        while !(is_done() || start.elapsed() > PATIENCE && self.is_in_call.load(Relaxed)) {
            pause(start);
        }
    }
}

fn pause(since: Instant) {
    match since.elapsed() < SPIN {
        true => std::hint::spin_loop(),
        false => std::thread::yield_now(),
    }
}

fn next(requests: &Receiver<Call>) -> Option<Call> {
    let start = Instant::now();
    while start.elapsed() < WAKEFUL {
        if let Ok(call) = requests.try_recv() {
            return Some(call);
        }
        pause(start);
    }
    requests.recv().ok()
}

#[cfg(test)]
mod tests {
    use std::sync::OnceLock;

    use super::*;

    #[test]
    fn caller_goes_on_while_its_call_is_held_up_and_calls_keep_their_order() {
        let (deputy, (release, released)) = (Deputy::new(), mpsc::channel());
        let (first, second) = (Arc::new(OnceLock::new()), Arc::new(OnceLock::new()));
        let (own, earlier, later) = (first.clone(), first.clone(), second.clone());
        deputy.make(
            move || _ = own.set(released.recv()),
            || first.get().is_some(),
        );
        deputy.make(
            move || _ = later.set(earlier.get().is_some()),
            || second.get().is_some(),
        );
        assert!(first.get().is_none() && second.get().is_none());
        release.send(()).unwrap();
        assert!(second.wait());
    }
}
