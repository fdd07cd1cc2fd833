//! What the examples share: opening a device, and showing progress.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
// The CPU executor finds the kernels that are linked in.
use example_kernels as _;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rig::{Device, Kernels, Module, Stream};

/// The threads in a block, where the kernel leaves the choice.
pub const BLOCK: u32 = rig::sized(256, 64);

/// A GPU, or the CPU executor in its place, with the examples' kernels and a stream.
pub struct Gpu {
    pub stream: Stream,
    pub module: Module,
    pub device: Device,
}

impl Gpu {
    pub fn first() -> Result<Self> {
        Self::open(Device::first()?)
    }

    pub fn all() -> Result<Vec<Self>> {
        Device::all()?.into_iter().map(Self::open).collect()
    }

    fn open(device: Device) -> Result<Self> {
        println!("Running on {}", device.name()?);
        Ok(Self {
            module: device.load(Kernels::Examples)?,
            stream: device.stream()?,
            device,
        })
    }
}

/// Runs `work`, and meanwhile shows `count` of `total` `units` on standard error, if that is a terminal.
pub fn with_progress<T>(
    total: Option<u64>,
    units: &'static str,
    count: impl Fn() -> u64 + Send,
    work: impl FnOnce() -> T,
) -> T {
    let template = match total {
        Some(_) => "{wide_bar} {human_pos} of {human_len} {msg}, {eta} left",
        None => "{spinner} {human_pos} {msg} in {elapsed}",
    };
    let bar = total
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
        .with_message(units)
        .with_finish(ProgressFinish::AndClear);
    std::thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
                bar.set_position(count());
            }
        });
        work()
    })
}
