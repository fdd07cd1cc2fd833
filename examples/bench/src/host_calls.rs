//! What the host's calls cost.

use std::time::Instant;

use anyhow::Result;
use cancel_host::{Job, launch};
use cudarc::driver::{CudaContext, LaunchConfig};

use crate::gpu::{Gpu, on_data};
use crate::options::Options;
use crate::results::Results;
use crate::timing::{interleaved, micros};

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

    let (plain, ours) = (
        gpu.module.get_function("arithmetic_plain")?,
        gpu.module.kernel("arithmetic_default")?,
    );
    compare(
        "cust, a kernel with a loop",
        stream,
        &|| {
            Ok(on_data!(
                gpu,
                cust::launch!(plain<<<1, 32, 0, stream>>>),
                (1u32)
            )?)
        },
        &|| Ok(stream.synchronize()?),
        &|job| Ok(on_data!(gpu, launch!(job, ours<<<1, 32, 0>>>), (1u32))?),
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
    crate::ways_to_stop::measure(gpu, &module, &stream, options, results)
}

/// A kernel that ends at once, through a library's own calls, and through a job.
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
