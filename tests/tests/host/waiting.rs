//! The ways to wait for a job.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use cancel_host::{
    CancellationToken, Cause, Error, Graph, Job, JobFuture, Outcome, Progress, Race,
};
use cancel_tests::Bench;
use futures_lite::future::block_on;
use tokio::runtime::{Builder, Runtime};

use crate::common::*;

fn tokio_on_this_thread() -> Result<Runtime> {
    Ok(Builder::new_current_thread().enable_time().build()?)
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn wait_with_a_limit_tells_of_an_unheeded_cancel_and_keeps_the_job() -> Result<()> {
    let bench = Bench::open()?;
    let deaf = Deaf::new(&bench.module)?;
    let job = Job::new(&bench.stream)?;
    deaf.start(&job, None)?;
    let before = job.wait_timeout(MOMENT);
    job.cancel();
    let after = job.wait_timeout(MOMENT);
    deaf.release();
    assert_eq!(before, Err(Error::StillRunning { cancelled: None }));
    assert_eq!(
        after,
        Err(Error::StillRunning {
            cancelled: Some(Cause::Requested)
        })
    );
    assert_error_says(after, "exempt from polling");
    assert_eq!(job.wait_timeout(Duration::MAX)?, Outcome::Completed);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn wait_with_a_limit_returns_while_another_thread_waits_longer() -> Result<()> {
    let bench = Bench::open()?;
    let job = Job::<()>::new(&bench.stream)?;
    Spinner::new(&bench.module)?.start(&job)?;
    thread::scope(|scope| {
        let patient = scope.spawn(|| job.wait_timeout(Duration::MAX));
        thread::sleep(MOMENT);
        let hasty = job.wait_timeout(MOMENT);
        job.cancel();
        assert_error_says(hasty, "still running");
        assert_eq!(cause(patient.join().unwrap()), Cause::Requested);
    });
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn job_is_awaited_in_a_task_that_tokio_moves_between_threads() -> Result<()> {
    let bench = Arc::new(Bench::open()?);
    let task = async move {
        bench.device.enter()?;
        let worker = Worker::new(&bench.module)?;
        for task in [Task::completes(1), Task::finishes(2), Task::fails(3)] {
            let job = Job::new(&bench.stream)?;
            worker.queue(&job, task)?;
            worker.check(task, None, job.await);
        }
        Ok(())
    };
    let runtime = Builder::new_multi_thread().worker_threads(2).build()?;
    runtime.block_on(runtime.spawn(task))?
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn awaiting_leaves_the_executor_free_to_cancel() -> Result<()> {
    let bench = Bench::open()?;
    let token = CancellationToken::new();
    let job = Job::<()>::new(&bench.stream)?.cancel_on(&token);
    Spinner::new(&bench.module)?.start(&job)?;
    let runtime = tokio_on_this_thread()?;
    runtime.spawn(async move {
        tokio::time::sleep(MOMENT).await;
        token.cancel();
    });
    assert_eq!(cause(runtime.block_on(job.into_future())), Cause::Token);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn future_that_loses_a_select_stops_its_kernel() -> Result<()> {
    let bench = Bench::open()?;
    let job = Job::<()>::new(&bench.stream)?;
    Spinner::new(&bench.module)?.start(&job)?;
    let limited = async { tokio::time::timeout(MOMENT, job).await };
    assert!(tokio_on_this_thread()?.block_on(limited).is_err());
    Ok(assert_usable(&bench)?)
}

#[cfg(unix)]
#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn await_on_any_executor_and_wait_asleep_do_not_spin() -> Result<()> {
    fn busy_time() -> Duration {
        let mut time = unsafe { std::mem::zeroed() };
        assert_eq!(
            unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) },
            0
        );
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
    let bench = Bench::open()?;
    let spinner = Spinner::new(&bench.module)?;
    let ways: [fn(Job) -> _; 2] = [|job| block_on(job.into_future()), |job| job.wait_asleep()];
    for wait in ways {
        let job = Job::new(&bench.stream)?;
        spinner.start(&job)?;
        let (start, busy_before) = (Instant::now(), busy_time());
        assert_eq!(cause(wait(job.timeout(10 * MOMENT))), Cause::Timeout);
        let (passed, busy) = (start.elapsed(), busy_time() - busy_before);
        assert!(busy < passed / 2, "busy for {busy:?} of {passed:?}");
    }
    Ok(())
}

/// A compile-time check that the public types can be sent and shared between threads.
const _: () = {
    const fn is_send<T: Send>() {}
    const fn is_shared<T: Send + Sync>() {}
    const fn is_error<T: std::error::Error + Send + Sync + 'static>() {}
    is_send::<JobFuture<'_, u32>>();
    is_shared::<Job<'_, u32>>();
    is_shared::<Graph<u32>>();
    is_shared::<Outcome<u32>>();
    is_shared::<(Race, Progress, cancel_host::Blocks)>();
    is_shared::<(rig::Module, rig::Kernel<'_>, rig::Stream)>();
    #[cfg(feature = "gpu")]
    is_shared::<(
        cancel_host::cudarc::Module,
        cancel_host::Kernel<cudarc::driver::CudaFunction>,
    )>();
    is_error::<Error>();
};
