//! The stop time when something holds the doorbell up, so that only the threads' own polls are left.

use std::time::Instant;

use anyhow::{Result, ensure};
use cancel_host::{Job, Outcome, launch};
use cudarc::driver::{result, sys};
use cust::memory::DeviceBuffer;

use crate::gpu::{Gpu, on_data};
use crate::options::Options;
use crate::results::Results;
use crate::timing::{Stops, WINDOW, micros, pause};

/// More than the doorbell has streams.
const EARLIER_RINGS: usize = 8;
/// More than the driver has connections to a GPU.
const WAITING_STREAMS: usize = 39;

/// Times cancels of a kernel that fills the chip. `obstruct` runs before each, and gives what undoes it.
fn stops<'g, Undo: FnOnce() -> Result<()>>(
    gpu: &'g Gpu,
    options: &Options,
    mut obstruct: impl FnMut(&Job<'g>) -> Result<Undo>,
) -> Result<Stops> {
    let kernel = gpu.module.kernel("arithmetic_default")?;
    let blocks = kernel.full_grid(256, 0)?;
    Stops::over(options.cancels, |random| {
        let job = Job::new(&gpu.stream)?;
        on_data!(gpu, launch!(job, kernel<<<blocks, 256, 0>>>), (1u32 << 24))?;
        let undo = obstruct(&job)?;
        pause(random, WINDOW);
        let signalled = Instant::now();
        job.cancel();
        ensure!(
            matches!(job.wait()?, Outcome::Cancelled(_)),
            "it was not cut"
        );
        let took = micros(signalled);
        undo()?;
        cust::context::CurrentContext::synchronize()?;
        Ok(took)
    })
}

pub fn measure(gpu: &Gpu, options: &Options, results: &mut Results) -> Result<()> {
    let (plain, empty) = (
        gpu.module.get_function("empty_plain")?,
        gpu.module.kernel("empty_default")?,
    );
    // SAFETY: the kernel does nothing.
    let launch_empty = |job: &Job| unsafe { launch!(job, empty<<<1, 32, 0>>>()) };
    let nothing = || Ok(());

    // It holds the ring up only under CUDA_DEVICE_MAX_CONNECTIONS=1.
    let queued = stops(gpu, options, |job| {
        (0..3).try_for_each(|_| launch_empty(job))?;
        Ok(nothing)
    })?;
    results.stops("with three launches queued", queued);

    let behind_rings = stops(gpu, options, |_| {
        let mut earlier = Vec::new();
        for _ in 0..EARLIER_RINGS {
            let job = Job::new(&gpu.stream)?;
            launch_empty(&job)?;
            job.cancel();
            // Without a pause, these cancels would be merged into one ring of the doorbell.
            pause(&mut fastrand::Rng::with_seed(0), 100..101);
            earlier.push(job);
        }
        Ok(|| {
            earlier
                .into_iter()
                .try_for_each(|job| Ok(job.wait().map(drop)?))
        })
    })?;
    results.stops("behind earlier rings that wait for room", behind_rings);

    let streams = (0..WAITING_STREAMS)
        .map(|_| gpu.device.stream())
        .collect::<Result<Vec<_>, _>>()?;
    // The signature of cust's own `wait_event` differs between its revisions.
    let event = result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
    let crowded = stops(gpu, options, |_| {
        // SAFETY: the event and the streams are alive, and the kernel does nothing.
        unsafe {
            result::event::record(event, gpu.stream.as_inner().cast())?;
            for stream in &streams {
                sys::cuStreamWaitEvent(stream.as_inner().cast(), event, 0).result()?;
                cust::launch!(plain<<<1, 32, 0, stream>>>())?;
            }
        }
        Ok(nothing)
    })?;
    // SAFETY: nothing waits for it any more.
    unsafe { result::event::destroy(event) }?;
    results.stops("while 39 streams wait on the kernel", crowded);

    let freeing = std::thread::scope(|scope| {
        let (buffers, to_free) = std::sync::mpsc::sync_channel(0);
        scope.spawn(|| {
            gpu.device
                .enter()
                .map(|()| to_free.into_iter().for_each(drop::<DeviceBuffer<u8>>))
        });
        // Allocating would wait for the kernel too.
        let spare = (0..options.cancels).map(|_| DeviceBuffer::zeroed(4 << 20));
        let mut spare = spare.collect::<Result<Vec<_>, _>>()?;
        stops(gpu, options, |_| {
            spare.pop().map(|buffer| buffers.send(buffer)).transpose()?;
            Ok(nothing)
        })
    })?;
    results.stops("while another thread frees memory", freeing);
    Ok(())
}
