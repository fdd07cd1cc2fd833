//! Ends a launch one of whose threads never gives way, such as in a spin-wait in a plain function.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use super::freeze::freeze;
use crate::background::sleep;

const PERIOD: Duration = Duration::from_millis(100);
/// Set in the count of steps once the watchdog has given up on the thread. No real count is this high.
const CONDEMNED: u64 = 1 << 63;

/// What a stream's host thread shows of its work. None of it orders anything.
#[derive(Default)]
pub struct Pulse {
    /// Goes up as a step begins and ends, so it is odd while a kernel's code runs.
    steps: AtomicU64,
    pub limit: Mutex<Duration>,
}

impl Pulse {
    /// Runs some of a kernel's code. If that is given up on, this never returns.
    pub fn step<T>(&self, code: impl FnOnce() -> T) -> T {
        self.steps.fetch_add(1, Relaxed);
        let result = code();
        if self.steps.fetch_add(1, Relaxed) >= CONDEMNED {
            loop {
                std::thread::park();
            }
        }
        result
    }
}

/// Freezes `thread` if a step of its passes the limit, and tells whether that happened before it ended.
///
/// It counts its own looks and not time, so a pause in a debugger is no stall.
pub async fn stalls(pulse: Weak<Pulse>, thread: JoinHandle<()>) -> bool {
    let (mut step, mut waited) = (0, Duration::ZERO);
    loop {
        sleep(PERIOD).await;
        let Some(pulse): Option<Arc<Pulse>> = pulse.upgrade() else {
            return false;
        };
        let now = pulse.steps.load(Relaxed);
        (step, waited) = (
            now,
            if now == step && now % 2 == 1 {
                waited + PERIOD
            } else {
                Duration::ZERO
            },
        );
        if waited > *pulse.limit.lock()
            && pulse
                .steps
                .compare_exchange(step, CONDEMNED, Relaxed, Relaxed)
                .is_ok()
        {
            blocking::unblock(move || freeze(&thread)).await;
            return true;
        }
    }
}
