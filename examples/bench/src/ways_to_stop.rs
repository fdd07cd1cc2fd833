//! The stop time through each way of stopping and of waiting.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cancel_host::{CancellationToken, Graph, Job, Outcome, Race, launch};
use cudarc::driver::CudaStream;
use cust::memory::LockedBuffer;

use crate::gpu::{Gpu, on_data};
use crate::options::Options;
use crate::results::Results;
use crate::timing::{Stops, WINDOW, micros, pause};

/// `other` is the same PTX, loaded through cudarc.
pub fn measure<'g>(
    gpu: &'g Gpu,
    other: &cancel_host::cudarc::Module,
    other_stream: &'g Arc<CudaStream>,
    options: &Options,
    results: &mut Results,
) -> Result<()> {
    let (stream, kernel) = (&gpu.stream, gpu.module.kernel("arithmetic_default")?);
    let blocks = kernel.full_grid(256, 0)?;
    let start = |job: &Job| on_data!(gpu, launch!(job, kernel<<<blocks, 256, 0>>>), (1u32 << 24));
    let graph = Graph::capture(stream, start)?;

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
    results.stops("through await", awaited);

    let cancelled = |begin: &dyn Fn() -> Result<Job<'g>>| {
        Stops::over(options.cancels, |random| {
            let job = begin()?;
            pause(random, WINDOW);
            let signalled = Instant::now();
            job.cancel();
            ensure!(
                matches!(job.wait()?, Outcome::Cancelled(_)),
                "it was not cut"
            );
            Ok(micros(signalled))
        })
    };
    let replayed = cancelled(&|| {
        let job = Job::new(stream)?;
        // SAFETY: the buffers outlive the graph.
        unsafe { job.replay(&graph)? };
        Ok(job)
    })?;
    results.stops("through a graph", replayed);

    let other_kernel = other.kernel("arithmetic_default")?;
    let start_other = |job: &Job| {
        let out = gpu.out.as_device_ptr().as_raw();
        // SAFETY: it reads no input, and has a word for each thread.
        unsafe {
            launch!(job, other_kernel<<<blocks, 256, 0>>>(0u64, 0usize, 0u64, 0usize, out, 1u32 << 24))
        }
    };
    let through_cudarc = cancelled(&|| {
        let job = Job::new(other_stream)?;
        start_other(&job)?;
        Ok(job)
    })?;
    results.stops("through cudarc", through_cudarc);

    let empty = gpu.module.kernel("empty_default")?;
    let two_modules = cancelled(&|| {
        let job = Job::new(stream)?;
        // SAFETY: the kernel does nothing.
        unsafe { launch!(job, empty<<<1, 32, 0>>>())? };
        start_other(&job)?;
        Ok(job)
    })?;
    results.stops("of a job over two modules", two_modules);

    let timed_out = Stops::over(options.cancels, |random| {
        let job = Job::new(stream)?;
        start(&job)?;
        let after = Duration::from_micros(random.u64(WINDOW));
        let deadline = Instant::now() + after;
        job.timeout(after).wait()?;
        Ok(micros(deadline))
    })?;
    results.stops("by a timeout", timed_out);

    let finds = gpu.module.kernel("finds")?;
    let mut found = LockedBuffer::new(&0u32, 1)?;
    let word = found.as_mut_ptr();
    // Returns once the host has seen that the first thread is about to finish.
    let find = |job: &Job<u32>, blocks: u32, rounds: u32| {
        // SAFETY: pinned memory has one address on the host and the GPU, and outlives the job.
        unsafe {
            word.write_volatile(0);
            launch!(job, finds<<<blocks, 256, 0>>>(rounds, word.addr()))?;
            let launched = Instant::now();
            while word.read_volatile() == 0 {
                ensure!(launched.elapsed().as_secs() < 5, "nothing was found");
            }
        }
        Ok(Instant::now())
    };
    for is_waiting in [true, false] {
        let finished = Stops::over(options.cancels, |random| {
            let job = Job::new(stream)?;
            let seen = find(&job, blocks, random.u32(4000..12000))?;
            if !is_waiting {
                stream.synchronize()?;
            }
            ensure!(
                matches!(job.wait()?, Outcome::Found(_)),
                "the job did not finish"
            );
            Ok(micros(seen))
        })?;
        results.stops(
            if is_waiting {
                "by finish!, with a waiting host"
            } else {
                "by finish!, with nobody waiting"
            },
            finished,
        );
    }

    let lost = Stops::over(options.cancels, |random| {
        let race = Race::new();
        let (loser, winner) = (
            Job::<()>::new(stream)?.in_race(&race),
            Job::new(&gpu.side)?.in_race(&race),
        );
        on_data!(
            gpu,
            launch!(loser, kernel<<<gpu.multiprocessors, 32, 0>>>),
            (1u32 << 24)
        )?;
        let seen = find(&winner, 1, random.u32(4000..12000))?;
        ensure!(
            matches!(loser.wait()?, Outcome::Cancelled(_)),
            "the loser was not cut"
        );
        Ok(micros(seen))
    })?;
    results.stops("of a race's loser", lost);
    Ok(())
}
