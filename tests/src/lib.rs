//! What the tests share.
//!
//! A test of behaviour on a device is written once, against `rig`. It runs on the CPU executor
//! without features, and on a GPU with the feature `gpu`, where it is ignored unless asked for.

mod child;
pub mod cuda;
mod mailbox;

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use cancel_host::Result;
use rig::{Device, Kernels, Module, Stream};
pub use test_kernels as kernels;

pub use self::child::{Ended, in_child, isolated};
pub use self::mailbox::Mailbox;

/// No test takes nearly this long unless it hangs.
const HANG: Duration = Duration::from_secs(rig::sized(60, 900));

/// A device with the test kernels loaded, and a stream on it.
pub struct Bench {
    pub stream: Stream,
    /// All tests of a process share it, since loading takes longer than most.
    pub module: Arc<Module>,
    pub device: Device,
    watchdog: Sender<()>,
}

impl Bench {
    /// Until it is dropped, a hang ends the process: nothing less ends a spinning kernel.
    pub fn open() -> Result<Self> {
        static KEPT: OnceLock<Result<(Arc<Module>, Device)>> = OnceLock::new();
        let kept = KEPT.get_or_init(|| {
            let device = Device::first()?;
            Ok((Arc::new(device.load(Kernels::Tests)?), device))
        });
        Self::around(kept.as_ref().map_err(Clone::clone)?.0.clone())
    }

    /// With a module that nothing else holds.
    pub fn open_anew() -> Result<Self> {
        let device = Device::first()?;
        Self::around(Arc::new(device.load(Kernels::Tests)?))
    }

    fn around(module: Arc<Module>) -> Result<Self> {
        let (watchdog, dropped) = mpsc::channel();
        let test = std::thread::current();
        std::thread::spawn(move || {
            let silence =
                std::iter::repeat_with(|| dropped.recv_timeout(HANG)).find_map(Result::err);
            if silence == Some(RecvTimeoutError::Timeout) {
                let message = format!("{} hangs\n", test.name().unwrap_or("a test"));
                let _ = std::io::Write::write_all(&mut std::io::stderr(), message.as_bytes());
                std::process::abort();
            }
        });
        let device = Device::first()?;
        Ok(Self {
            stream: device.stream()?,
            module,
            device,
            watchdog,
        })
    }

    /// Tells that a long test does not hang.
    pub fn note_progress(&self) {
        self.watchdog
            .send(())
            .expect("the watchdog lives as long as this");
    }
}

/// How many rounds a random test runs: `on_gpu` or `on_cpu`, but no more than the variable
/// `CANCEL_TEST_ROUNDS` says, which makes a run under compute-sanitizer bearable.
pub fn rounds(on_gpu: u32, on_cpu: u32) -> u32 {
    let most = std::env::var("CANCEL_TEST_ROUNDS")
        .map_or(u32::MAX, |most| most.parse().expect("a number of rounds"));
    rig::sized(on_gpu, on_cpu).min(most)
}

/// Lets time pass more precisely than a sleep would.
pub fn spin_for(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {
        std::thread::yield_now();
    }
}

/// Returns once `condition` holds, and panics if that takes so long that it never will.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < HANG / 12, "it never happened");
        std::thread::sleep(Duration::from_micros(200));
    }
}
