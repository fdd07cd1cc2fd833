//! The one thread that watches races, Ctrl-C, and launches that nobody waits for.

use std::sync::Once;
use std::time::Duration;

use async_executor::Executor;
use async_io::Timer;
use futures_lite::future::{block_on, pending};

/// The task must never block.
pub fn spawn(task: impl Future<Output = ()> + Send + 'static) {
    static TASKS: Executor = Executor::new();
    static THREAD: Once = Once::new();
    THREAD.call_once(|| drop(std::thread::spawn(|| block_on(TASKS.run(pending::<()>())))));
    TASKS.spawn(task).detach();
}

/// Ends `time` from now. Only the timers' own thread runs them, so no wait delays a deadline.
pub fn sleep(time: Duration) -> impl Future<Output = ()> {
    let timer = Timer::after(time);
    async {
        timer.await;
    }
}
