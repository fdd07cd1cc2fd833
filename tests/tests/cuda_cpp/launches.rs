//! Launch attributes, function attributes, arguments at run time, and captures that the user began.

use std::time::Duration;

use anyhow::Result;
use cancel_host::{Graph, Job, MAX_DYNAMIC_SHARED_BYTES, Options, Outcome, StopBetween, launch};
use cancel_tests::cuda::COUNT;
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaGraph, LaunchConfig, PushKernelArg};

use crate::{BLOCK, Rig};

const PRIORITY: u32 = 8;
const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;

fn with_stop(stop: StopBetween) -> Options {
    Options {
        stop,
        ..Options::default()
    }
}

#[test]
#[ignore = "needs a GPU"]
fn arguments_can_be_bytes_and_attributes_any() -> Result<()> {
    let rig = Rig::new(4, 3)?;
    let (kernel, expected) = (
        rig.kernel("scan", Options::default())?,
        rig.expected("scan")?,
    );
    let job = Job::<()>::new(&rig.stream)?;
    let addresses = rig.addresses().map(u64::to_ne_bytes);
    let start = || {
        (addresses.iter()).fold(job.call(&kernel, rig.blocks, BLOCK), |call, it| {
            call.arg_bytes(it)
        })
    };
    let error = unsafe { start().arg_bytes(&[3]).launch() }.unwrap_err();
    assert!(error.to_string().contains("[8, 8, 4] bytes"), "{error}");
    let call = start().arg_bytes(&rig.tiles.to_ne_bytes());
    unsafe {
        call.attribute(PRIORITY, -1i32)
            .attribute(PROGRAMMATIC_STREAM_SERIALIZATION, 1i32)
            .launch()?
    };
    assert_eq!(job.wait()?, Outcome::Completed);
    rig.check(Outcome::Completed, &expected);
    Ok(())
}

#[test]
#[ignore = "needs a GPU of sm_90 or later"]
fn clusters_run_whole_launches() -> Result<()> {
    let rig = Rig::new(8, 2)?;
    let kernel = rig.kernel("across_cluster", with_stop(StopBetween::Launches))?;
    let input = rig.stream.clone_dtoh(&rig.input)?;
    let sums = Vec::from_iter(
        input
            .chunks(BLOCK as usize)
            .map(|it| it.iter().fold(0u32, |sum, &word| sum.wrapping_add(word))),
    );
    let expected = Vec::from_iter((0..input.len()).map(|at| sums[(at / BLOCK as usize) ^ 1]));
    let job = Job::<()>::new(&rig.stream)?;
    unsafe { rig.call(&job, &kernel).cluster(2).launch()? };
    rig.check(job.sync()?, &expected);
    job.cancel();
    unsafe { rig.call(&job, &kernel).cluster(2).launch()? };
    assert!(matches!(job.wait()?, Outcome::Cancelled(stop) if stop.steps == 1));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn large_shared_memory_reaches_the_copy_with_fewer_registers() -> Result<()> {
    let (rig, bytes, threads) = (Rig::new(4, 4)?, 64 << 10, 1024);
    let (kernel, plain) = (
        rig.kernel("roomy", Options::default())?,
        rig.plain("roomy")?,
    );
    assert_ne!(
        kernel.footprint(4, threads)?,
        kernel.footprint((kernel.full_grid(32, 0)? / 3).into(), 32)?,
        "it has no such copy"
    );
    let ([input, output], words) = (rig.addresses(), threads);
    let config = LaunchConfig {
        grid_dim: (4, 1, 1),
        block_dim: (threads, 1, 1),
        shared_mem_bytes: 4 * words,
    };
    unsafe {
        rig.stream
            .launch_builder(&plain)
            .arg(&input)
            .arg(&output)
            .arg(&words)
            .launch(config)?
    };
    let expected = rig.take_output()?;

    let job = Job::<()>::new(&rig.stream)?;
    assert!(
        unsafe { launch!(job, kernel<<<4, threads, bytes>>>(input, output, bytes / 4)) }.is_err()
    );
    kernel.set_attribute(MAX_DYNAMIC_SHARED_BYTES, bytes as i32)?;
    unsafe { launch!(job, kernel<<<4, threads, bytes>>>(input, output, bytes / 4))? };
    assert_eq!(job.wait()?, Outcome::Completed);
    rig.check(Outcome::Completed, &expected);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn cooperative_launch_fills_the_gpu_and_replays_after_a_cut() -> Result<()> {
    let blocks = Rig::new(1, 1)?
        .kernel("across_grid", Options::default())?
        .full_grid(BLOCK, 0)?;
    let rig = Rig::new(blocks, 64)?;
    let (kernel, expected) = (
        rig.kernel("across_grid", Options::default())?,
        rig.expected("across_grid")?,
    );
    // cudarc's events do not belong in a graph.
    let [input, output] = rig.addresses();
    let graph = Graph::<()>::capture(&rig.stream, |job| unsafe {
        job.call(&kernel, blocks, BLOCK)
            .arg(input)
            .arg(output)
            .arg(rig.tiles)
            .cooperative()
            .launch()
    })?;
    for timeout in [100, 200, 10_000_000].map(Duration::from_micros) {
        let job = Job::<()>::new(&rig.stream)?;
        unsafe { job.replay(&graph)? };
        rig.check(job.timeout(timeout).wait()?, &expected);
    }

    let (whole, job) = (
        rig.kernel("across_grid", with_stop(StopBetween::Blocks))?,
        Job::new(&rig.stream)?,
    );
    let error = unsafe { rig.call(&job, &whole).launch() }.unwrap_err();
    assert!(error.to_string().contains("must run together"), "{error}");
    Ok(())
}

/// A graph of the user's own, in which the job counts up to `limit`.
fn capture_count(rig: &Rig, job: &Job, limit: u64) -> Result<CudaGraph> {
    let (count, counter) = (rig.kernel(COUNT, Options::default())?, rig.addresses()[1]);
    rig.stream
        .begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    unsafe { launch!(job, count<<<1, 1, 0>>>(counter, limit))? };
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    Ok(rig.stream.end_capture(flags)?.expect("it holds a launch"))
}

#[test]
#[ignore = "needs a GPU"]
fn launch_in_the_users_capture_is_stopped_by_its_job() -> Result<()> {
    let rig = Rig::new(1, 1)?;
    let job = Job::<()>::new(&rig.stream)?;
    let graph = capture_count(&rig, &job, u64::MAX)?;
    assert_eq!(rig.take_output()?[0], 0);
    job.enqueue(|| graph.launch())?.transpose()?;
    assert!(matches!(
        job.timeout(Duration::from_millis(30)).wait()?,
        Outcome::Cancelled(_)
    ));
    assert_ne!(rig.take_output()?[0], 0);

    graph.launch()?;
    assert_eq!(rig.take_output()?[0], 0, "a launch of a stopped job ran");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn users_graph_outlives_its_job_and_module_and_no_later_job_reaches_it() -> Result<()> {
    let rig = Rig::new(1, 1)?;
    let graph = capture_count(&rig, &Job::new(&rig.stream)?, 100_000)?;
    let scan = rig.kernel("scan", Options::default())?;
    for _ in 0..3 {
        let later = Job::new(&rig.stream)?;
        unsafe { rig.call(&later, &scan).launch()? };
        later.sync()?;
        rig.take_output()?;
        later.cancel();
        graph.launch()?;
        assert_eq!(rig.take_output()?[0], 100_000);
        assert_eq!(later.wait()?, Outcome::Completed);
    }
    Ok(())
}
