//! A job knows when its launches have ended, whatever else is done with the driver meanwhile.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use cancel_host::{Cause, Error, Job, Module, Outcome, launch};
use cancel_tests::{Bench, isolated};
use cudarc::driver::{result, sys};
use futures_lite::future::{block_on, poll_once};
use rig::DeviceBuffer;

use super::small_module;
use crate::common::*;

#[test]
#[ignore = "needs a GPU"]
fn timed_wait_and_await_return_while_another_thread_frees_or_loads() -> Result<()> {
    let bench = Bench::open()?;
    let (spinner, buffer) = (
        Spinner::new(&bench.module)?,
        DeviceBuffer::from_slice(&[0u8; 1 << 10])?,
    );
    let ways: [Box<dyn FnOnce() + Send>; 2] = [
        Box::new(|| drop(buffer)),
        Box::new(|| drop(Module::from_ptx(small_module(), &[]).unwrap())),
    ];
    for meddle in ways {
        let token = cancel_host::CancellationToken::new();
        let job = Job::<()>::new(&bench.stream)?.cancel_on(&token);
        spinner.start(&job)?;
        thread::scope(|scope| {
            scope.spawn(|| bench.device.enter().map(|()| meddle()).unwrap());
            thread::sleep(10 * MOMENT);
            assert_eq!(
                job.wait_timeout(MOMENT),
                Err(Error::StillRunning { cancelled: None })
            );
            let mut future = job.into_future();
            assert!(block_on(poll_once(&mut future)).is_none());
            token.cancel();
            assert_eq!(cause(block_on(future)), Cause::Token);
        });
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn another_threads_global_capture_neither_breaks_a_wait_nor_is_spoilt() -> Result<()> {
    isolated(&[], || {
        let bench = Bench::open()?;
        let (spinner, worker, captured) = (
            Spinner::new(&bench.module)?,
            Worker::new(&bench.module)?,
            bench.device.stream()?,
        );
        let raw = captured.as_inner().cast();
        unsafe {
            result::stream::begin_capture(
                raw,
                sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL,
            )?
        };
        let use_jobs = || {
            for wait in WAITS {
                let job = Job::new(&bench.stream)?;
                spinner.start(&job)?;
                assert_eq!(
                    job.wait_timeout(Duration::from_millis(2)),
                    Err(Error::StillRunning { cancelled: None })
                );
                job.cancel();
                assert_eq!(wait(job).map_or(Cause::Requested, cause), Cause::Requested);
            }
            let job = Job::new(&bench.stream)?;
            worker.queue(&job, Task::completes(1))?;
            job.wait()
        };
        assert_eq!(
            thread::scope(|scope| scope.spawn(use_jobs).join().unwrap())?,
            Outcome::Completed
        );
        assert!(!unsafe { result::stream::end_capture(raw)? }.is_null());
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn module_can_be_dropped_before_the_job_that_runs_it_or_another() -> Result<()> {
    let bench = Bench::open()?;
    let [used, unused] = [(); 2].map(|()| Module::from_ptx(small_module(), &[]));
    let (used, job) = (used?, Job::<()>::new(&bench.stream)?);
    unsafe { launch!(job, used.endless<<<1, 1, 0>>>())? };
    drop((used, unused?));
    thread::sleep(MOMENT);
    assert!(runs_undisturbed(&job));
    drop(job);
    Ok(assert_usable(&bench)?)
}
