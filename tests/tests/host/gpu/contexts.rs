//! Several contexts, destroyed ones, and none at all.

use std::mem::ManuallyDrop;

use anyhow::Result;
use cancel_host::{CancellationToken, Cause, Error, Job, Module, gpu_count};
use cancel_tests::{Bench, isolated};
use cust::context::legacy;
use cust::stream::StreamFlags;
use rig::{Kernels, Stream};

use crate::common::*;

/// A context beside the primary one, which becomes current. cust would hand the driver dead handles
/// if it dropped the module and the stream after it.
fn second_context() -> Result<(legacy::Context, ManuallyDrop<(Module, Stream)>)> {
    let gpu = cust::device::Device::get_device(0)?;
    let context = legacy::Context::create_and_push(legacy::ContextFlags::SCHED_AUTO, gpu)?;
    let module = Module::from_ptx(rig::ptx(Kernels::Tests)?, &[])?;
    let stream = Stream::new(StreamFlags::DEFAULT, None)?;
    Ok((context, ManuallyDrop::new((module, stream))))
}

#[test]
#[ignore = "needs a GPU"]
fn one_token_stops_jobs_in_two_contexts_but_one_job_stays_in_one() -> Result<()> {
    isolated(&[], || {
        let bench = Bench::open()?;
        let here = Spinner::new(&bench.module)?;
        let (_context, second) = second_context()?;
        let there = Spinner::new(&second.0)?;
        let token = CancellationToken::new();
        let new = |stream| Job::<()>::new(stream).map(|job| job.cancel_on(&token));
        let jobs = [new(&bench.stream)?, new(&second.1)?];
        here.start(&jobs[0])?;
        there.start(&jobs[1])?;
        assert_error_says(there.queue(&jobs[0]), "a job stays in one context");
        token.cancel();
        assert_eq!(jobs.map(|job| cause(job.wait())), [Cause::Token; 2]);
        Ok(bench.device.enter()?)
    })
}

/// Calls `destroy` while one job runs, one has not been waited for, and one has not launched.
fn outlive_the_context(
    module: &Module,
    stream: &Stream,
    destroy: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let (worker, spinner) = (Worker::new(module)?, Spinner::new(module)?);
    let token = CancellationToken::new();
    let new = || Job::<u32>::new(stream).map(|job| job.cancel_on(&token));
    let [unread, running, idle] = [new()?, new()?, new()?];
    worker.queue(&unread, Task::completes(1))?;
    spinner.start(&running)?;
    // Destroying a context may wait for its kernels.
    let running = running.timeout(10 * MOMENT);
    destroy()?;
    println!("destroyed");

    assert_eq!(
        worker.queue(&idle, Task::completes(2)),
        Err(Error::ContextDestroyed)
    );
    token.cancel();
    for job in [unread, running, idle] {
        job.cancel();
        assert_eq!(job.wait_asleep(), Err(Error::ContextDestroyed));
    }
    println!("starting anew");
    Ok(assert_usable(&Bench::open_anew()?)?)
}

#[test]
#[ignore = "needs a GPU"]
fn primary_context_reset_under_live_jobs_gives_errors() -> Result<()> {
    isolated(&[], || {
        let bench = ManuallyDrop::new(Bench::open()?);
        let gpu = cust::device::Device::get_device(0)?;
        outlive_the_context(&bench.module, &bench.stream, || unsafe {
            Ok(cust::context::Context::reset(&gpu)?)
        })
    })
}

#[test]
#[ignore = "needs a GPU"]
fn context_destroyed_under_live_jobs_gives_errors() -> Result<()> {
    isolated(&[], || {
        let _bench = Bench::open()?;
        let (context, second) = second_context()?;
        outlive_the_context(&second.0, &second.1, || {
            Ok(legacy::Context::drop(context).map_err(|(error, _)| error)?)
        })
    })
}

#[test]
#[ignore = "needs a GPU"]
fn module_without_a_current_context_is_refused() -> Result<()> {
    let ptx = rig::ptx(Kernels::Tests)?;
    let refusal = std::thread::spawn(|| Module::from_ptx(ptx, &[]).err());
    assert_eq!(refusal.join().unwrap(), Some(Error::NoContext));
    Ok(())
}

/// Loads a module with all GPUs hidden.
fn without_a_gpu(check: fn(Error)) -> Result<()> {
    isolated(&[("CUDA_VISIBLE_DEVICES", "")], || {
        check(gpu_count().unwrap_err());
        check(Module::from_ptx(rig::ptx(Kernels::Tests)?, &[]).unwrap_err());
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn missing_gpu_is_named() -> Result<()> {
    without_a_gpu(|error| assert_eq!(error, Error::NoGpu))
}

/// Where there is no driver, the tests run against the toolkit's stub.
#[test]
fn missing_driver_or_gpu_is_named() -> Result<()> {
    without_a_gpu(|error| {
        assert!(
            matches!(error, Error::NoDriver(_) | Error::NoGpu),
            "{error}"
        )
    })
}

#[test]
#[ignore = "needs a GPU"]
fn default_stream_of_another_context_is_refused() -> Result<()> {
    isolated(&[], || {
        let _bench = Bench::open()?;
        let primary = cudarc::driver::CudaContext::new(0)?;
        let (_context, second) = second_context()?;
        for stream in [primary.default_stream(), primary.per_thread_stream()] {
            let job = Job::<()>::new(&stream)?;
            assert_error_says(Spinner::new(&second.0)?.queue(&job), "another context");
        }
        Ok(())
    })
}
