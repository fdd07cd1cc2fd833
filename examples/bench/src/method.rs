//! One kernel under one way of polling: how it is launched, timed and stopped.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use cancel_host::{CancellationToken, Job, Outcome};
use cudarc::driver::sys;
use cust::event::{Event, EventFlags};
use cust::function::{Function, FunctionAttribute};
use rig::Kernel;

use crate::gpu::{Gpu, on_data};
use crate::timing::{Stops, micros, pause};

#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: u32,
    pub threads: u32,
    /// As in its [`Case`](crate::cases::Case).
    pub clears_tiles: bool,
}

pub enum Code<'g> {
    Plain(Function<'g>),
    /// Polls a flag in device memory, which a copy on a second stream sets.
    Copied(Function<'g>),
    /// Polls that flag once in so many iterations, and `cuStreamWriteValue32` sets it.
    Strips(Function<'g>, u32),
    Ours(Kernel<'g>, Settings),
}

/// A job's settings.
#[derive(Clone, Copy)]
pub struct Settings {
    /// `None` for the library's default.
    pub interval: Option<Duration>,
    pub doorbell: bool,
}

pub struct Method<'g> {
    pub name: String,
    pub code: Code<'g>,
    pub gpu: &'g Gpu,
    pub grid: Grid,
}

impl<'g> Method<'g> {
    /// Its registers, its bytes of local memory, and how many of its blocks fit on an SM.
    pub fn footprint(&self) -> Result<[u32; 3]> {
        let function = match &self.code {
            Code::Plain(function) | Code::Copied(function) | Code::Strips(function, _) => function,
            Code::Ours(kernel, _) => {
                let Grid {
                    blocks, threads, ..
                } = self.grid;
                let each = kernel
                    .footprint(blocks.into(), threads)?
                    .context("a GPU's kernel has registers")?;
                return Ok([
                    each.registers,
                    each.local_bytes,
                    kernel.full_grid(threads, 0)? / self.gpu.multiprocessors,
                ]);
            }
        };
        Ok([
            function.get_attribute(FunctionAttribute::NumRegisters)? as u32,
            function.get_attribute(FunctionAttribute::LocalSizeBytes)? as u32,
            function.max_active_blocks_per_multiprocessor(self.grid.threads.into(), 0)?,
        ])
    }

    /// Queues a launch. One of ours gives its job, which `token` cancels.
    pub fn launch(&self, n: u32, token: &CancellationToken) -> Result<Option<Job<'g>>> {
        let Self {
            gpu,
            grid:
                Grid {
                    blocks,
                    threads,
                    clears_tiles,
                },
            ..
        } = *self;
        let (stream, flag) = (&gpu.stream, gpu.flag.as_device_ptr());
        if clears_tiles {
            let (start, words) = (
                gpu.out.as_device_ptr().as_raw() + (4 << 28),
                1 + n as usize * blocks as usize,
            );
            // SAFETY: a run is far too short to have more tiles than the buffer has words left.
            unsafe { sys::cuMemsetD32Async(start, 0, words, stream.as_inner().cast()) }.result()?;
        }
        let by_hand = |f: &Function, strip: u32| {
            on_data!(
                gpu,
                cust::launch!(f<<<blocks, threads, 0, stream>>>),
                (n, flag, strip)
            )
        };
        match &self.code {
            Code::Plain(f) => on_data!(gpu, cust::launch!(f<<<blocks, threads, 0, stream>>>), (n))?,
            Code::Copied(f) => by_hand(f, 0)?,
            Code::Strips(f, strip) => by_hand(f, *strip)?,
            Code::Ours(kernel, settings) => {
                let job = Job::new(stream)?
                    .cancel_on(token)
                    .doorbell(settings.doorbell);
                let job = settings
                    .interval
                    .iter()
                    .try_fold(job, |job, &interval| job.poll_interval(interval))?;
                on_data!(
                    gpu,
                    cancel_host::launch!(job, kernel<<<blocks, threads, 0>>>),
                    (n)
                )?;
                return Ok(Some(job));
            }
        }
        Ok(None)
    }

    /// One unstopped run.
    pub fn run(&self, n: u32) -> Result<()> {
        self.launch(n, &CancellationToken::new())?
            .map(Job::wait)
            .transpose()?;
        Ok(self.gpu.stream.synchronize()?)
    }

    /// The GPU's time for an unstopped run, in microseconds.
    pub fn time(&self, n: u32) -> Result<f64> {
        let (gpu, stream) = (self.gpu, &self.gpu.stream);
        let (start, end) = (
            Event::new(EventFlags::DEFAULT)?,
            Event::new(EventFlags::DEFAULT)?,
        );
        // Keeps the GPU busy until all is queued, so that the host's time is not counted.
        let delay = gpu.module.get_function("arithmetic_plain")?;
        on_data!(gpu, cust::launch!(delay<<<1, 32, 0, stream>>>), (6000u32))?;
        start.record(stream)?;
        let job = self.launch(n, &CancellationToken::new())?;
        end.record(stream)?;
        end.synchronize()?;
        if let Some(job) = job {
            ensure!(job.wait()? == Outcome::Completed, "{} was cut", self.name);
        }
        Ok(f64::from(end.elapsed_time_f32(&start)?) * 1000.0)
    }

    /// The time from the signal until the wait returns, for cancels at random moments in `window`.
    pub fn stops(&self, n: u32, cancels: u32, window: std::ops::Range<u64>) -> Result<Stops> {
        let gpu = self.gpu;
        let (flag, side) = (
            gpu.flag.as_device_ptr().as_raw(),
            gpu.side.as_inner().cast(),
        );
        Stops::over(cancels, |random| {
            let token = CancellationToken::new();
            let job = self.launch(n, &token)?;
            pause(random, window.clone());
            let signalled = Instant::now();
            let Some(job) = job else {
                // SAFETY: the flag and the pinned word outlive the side stream's work.
                unsafe {
                    match self.code {
                        Code::Strips(..) => sys::cuStreamWriteValue32_v2(side, flag, 1, 0),
                        _ => sys::cuMemcpyHtoDAsync_v2(flag, gpu.one.as_ptr().cast(), 4, side),
                    }
                    .result()?;
                    gpu.stream.synchronize()?;
                    let took = micros(signalled);
                    sys::cuStreamWriteValue32_v2(side, flag, 0, 0).result()?;
                    gpu.side.synchronize()?;
                    return Ok(took);
                }
            };
            token.cancel();
            job.wait()?;
            Ok(micros(signalled))
        })
    }
}
