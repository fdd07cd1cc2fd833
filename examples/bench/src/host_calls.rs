//! What the host's calls cost, and the stop time through each way of waiting.

use std::time::Instant;

use anyhow::{Result, ensure};
use cancel_host::{CancellationToken, Graph, Job, Outcome, launch};
use cudarc::driver::{CudaContext, LaunchConfig};
use cust::memory::LockedBuffer;

use crate::Options;
use crate::gpu::{Gpu, on_data};
use crate::results::Results;
use crate::timing::{Stops, WINDOW, interleaved, micros, pause};

/// Launches in a row: few enough that the driver's queue never fills.
const BATCH: u32 = 100;

pub fn measure(gpu: &Gpu, ptx: &str, options: &Options, results: &mut Results) -> Result<()> {
    let (stream, plain, ours) = (
        &gpu.stream,
        gpu.module.get_function("empty_plain")?,
        gpu.module.kernel("empty_default")?,
    );
    compare(
        "cust",
        stream,
        // SAFETY: the kernel does nothing.
        &|| Ok(unsafe { cust::launch!(plain<<<1, 32, 0, stream>>>()) }?),
        &|| Ok(stream.synchronize()?),
        // SAFETY: as above.
        &|job| Ok(unsafe { launch!(job, ours<<<1, 32, 0>>>()) }?),
        results,
    )?;

    let context = CudaContext::new(0)?;
    let (stream, module) = (
        context.new_stream()?,
        cancel_host::cudarc::Module::from_ptx(&context, ptx)?,
    );
    let (plain, ours) = (
        module.load_function("empty_plain")?,
        module.kernel("empty_default")?,
    );
    let config = LaunchConfig {
        grid_dim: (1, 1, 1),
        block_dim: (32, 1, 1),
        shared_mem_bytes: 0,
    };
    compare(
        "cudarc",
        &stream,
        // SAFETY: as above.
        &|| Ok(unsafe { stream.launch_builder(&plain).launch(config) }.map(drop)?),
        &|| Ok(stream.synchronize()?),
        // SAFETY: as above.
        &|job| Ok(unsafe { launch!(job, ours<<<1, 32, 0>>>()) }?),
        results,
    )?;
    stops(gpu, options, results)
}

/// An empty kernel through a library's own calls, and through a job.
fn compare<'s>(
    library: &str,
    stream: &'s impl cancel_host::Stream,
    own_launch: &dyn Fn() -> Result<()>,
    own_sync: &dyn Fn() -> Result<()>,
    our_launch: &dyn Fn(&Job<'s>) -> Result<()>,
    results: &mut Results,
) -> Result<()> {
    let launches = interleaved(&[false, true], 101, |&through_job| {
        let job = Job::new(stream)?;
        let start = Instant::now();
        (0..BATCH).try_for_each(|_| {
            if through_job {
                our_launch(&job)
            } else {
                own_launch()
            }
        })?;
        let took = micros(start);
        job.wait()?;
        own_sync().map(|()| took / f64::from(BATCH))
    })?;
    let round_trips = interleaved(&[false, true], 2001, |&through_job| {
        let start = Instant::now();
        if through_job {
            let job = Job::new(stream)?;
            our_launch(&job)?;
            job.wait()?;
        } else {
            own_launch().and_then(|()| own_sync())?;
        }
        Ok(micros(start))
    })?;
    results.figure(format!("{library}: its own launch"), launches[0], "us");
    results.figure(
        format!("{library}: a launch through a job"),
        launches[1],
        "us",
    );
    results.figure(
        format!("{library}: its own launch and sync"),
        round_trips[0],
        "us",
    );
    results.figure(
        format!("{library}: create, launch and wait"),
        round_trips[1],
        "us",
    );
    Ok(())
}

fn stops(gpu: &Gpu, options: &Options, results: &mut Results) -> Result<()> {
    let (stream, kernel) = (&gpu.stream, gpu.module.kernel("arithmetic_default")?);
    let blocks = kernel.full_grid(256, 0)?;
    let start = |job: &Job| on_data!(gpu, launch!(job, kernel<<<blocks, 256, 0>>>), (1u32 << 24));
    let graph = Graph::capture(stream, start)?;
    let mut report = |name: &str, stops: Stops| {
        results.figure(format!("stop {name}, p50"), stops.p50, "us");
        results.figure(format!("stop {name}, p99"), stops.p99, "us");
    };

    // The waiter is asleep already when another thread cancels.
    let awaited = Stops::over(options.cancels, |random| {
        let token = CancellationToken::new();
        let job = Job::new(stream)?.cancel_on(&token);
        start(&job)?;
        std::thread::scope(|scope| {
            let canceller = scope.spawn(|| {
                pause(random, WINDOW);
                let signalled = Instant::now();
                token.cancel();
                signalled
            });
            futures_lite::future::block_on(job.into_future())?;
            let ended = Instant::now();
            Ok((ended - canceller.join().expect("it cannot panic")).as_secs_f64() * 1e6)
        })
    })?;
    report("through await", awaited);

    let replayed = Stops::over(options.cancels, |random| {
        let job = Job::new(stream)?;
        // SAFETY: the module and the buffers outlive the graph.
        unsafe { job.replay(&graph)? };
        pause(random, WINDOW);
        let signalled = Instant::now();
        job.cancel();
        ensure!(
            matches!(job.wait()?, Outcome::Cancelled(_)),
            "the replay was not cut"
        );
        Ok(micros(signalled))
    })?;
    report("through a graph", replayed);

    let finds = gpu.module.kernel("finds")?;
    let mut found = LockedBuffer::new(&0u32, 1)?;
    let word = found.as_mut_ptr();
    let finished = Stops::over(options.cancels, |random| {
        let job = Job::<u32>::new(stream)?;
        // SAFETY: pinned memory has one address on the host and the GPU, and the job ends here.
        unsafe {
            word.write_volatile(0);
            launch!(job, finds<<<blocks, 256, 0>>>(random.u32(4000..12000), word.addr()))?;
            let launched = Instant::now();
            while word.read_volatile() == 0 {
                ensure!(launched.elapsed().as_secs() < 5, "nothing was found");
            }
        }
        let seen = Instant::now();
        ensure!(
            matches!(job.wait()?, Outcome::Found(_)),
            "the job did not finish"
        );
        Ok(micros(seen))
    })?;
    report("by finish!, from when the host sees the find", finished);
    Ok(())
}
