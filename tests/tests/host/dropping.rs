//! Jobs that nobody waits for.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use cancel_host::{Blocks, CancellationToken, Job, launch};
use cancel_tests::kernels::host::{ENDED, STARTED};
use cancel_tests::{Bench, isolated};

use crate::common::*;

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn dropping_a_job_stops_its_kernel() -> Result<()> {
    let bench = Bench::open()?;
    let job = Job::<()>::new(&bench.stream)?;
    Spinner::new(&bench.module)?.start(&job)?;
    drop(job);
    Ok(assert_usable(&bench)?)
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn dropping_a_job_or_its_future_waits_for_the_kernel() -> Result<()> {
    let bench = Bench::open()?;
    let deaf = Deaf::new(&bench.module)?;
    let ways: [fn(Job); 3] = [
        |job| drop(job),
        |job| drop(job.into_future()),
        |job| {
            drop(futures_lite::future::block_on(
                futures_lite::future::poll_once(job.into_future()),
            ))
        },
    ];
    for let_go in ways {
        let job = Job::new(&bench.stream)?;
        deaf.start(&job, None)?;
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(MOMENT);
                deaf.release();
            });
            let_go(job);
            assert_eq!(deaf.state(), ENDED);
        });
    }
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn panic_on_the_host_stops_the_kernel_and_unwinds() -> Result<()> {
    let bench = Bench::open()?;
    let spinner = Spinner::new(&bench.module)?;
    let token = CancellationToken::new();
    let unwound = catch_unwind(AssertUnwindSafe(|| {
        let job = Job::<()>::new(&bench.stream).unwrap().cancel_on(&token);
        spinner.start(&job).unwrap();
        panic!("on purpose");
    }));
    assert_eq!(unwound.unwrap_err().downcast_ref(), Some(&"on purpose"));
    token.cancel();
    Ok(assert_usable(&bench)?)
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn detach_stops_the_kernel() -> Result<()> {
    let bench = Bench::open()?;
    let job = Job::<()>::new(&bench.stream)?;
    Spinner::new(&bench.module)?.start(&job)?;
    job.detach();
    Ok(assert_usable(&bench)?)
}

/// A child has the pool to itself, where the next job gets the block that was given back last.
#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn detached_or_forgotten_job_keeps_its_control_block_from_later_jobs() -> Result<()> {
    isolated(&[], || {
        let bench = Bench::open()?;
        let (deaf, spinner) = (Deaf::new(&bench.module)?, Spinner::new(&bench.module)?);
        let other = bench.device.stream()?;
        let ways: [fn(Job); 2] = [|job| job.detach(), |job| std::mem::forget(job)];
        for let_go in ways {
            let job = Job::new(&bench.stream)?;
            deaf.start(&job, Some(1))?;
            let_go(job);
            assert_eq!(deaf.state(), STARTED);
            let next = Job::<()>::new(&other)?;
            spinner.start(&next)?;
            deaf.release();
            bench.stream.synchronize()?;
            thread::sleep(MOMENT);
            assert!(runs_undisturbed(&next));
        }
        Ok(())
    })
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn forgotten_job_still_obeys_its_token() -> Result<()> {
    isolated(&[], || {
        let bench = Bench::open()?;
        let token = CancellationToken::new();
        let job = Job::<()>::new(&bench.stream)?.cancel_on(&token);
        Spinner::new(&bench.module)?.start(&job)?;
        std::mem::forget(job);
        token.cancel();
        assert_usable(&bench)?;
        Ok(())
    })
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn making_and_dropping_blocks_does_not_wait_for_another_jobs_kernel() -> Result<()> {
    let bench = Bench::open()?;
    let (visit, other) = (bench.module.kernel("host_visit")?, bench.device.stream()?);
    let endless = Job::<()>::new(&other)?;
    Spinner::new(&bench.module)?.start(&endless)?;
    let endless = endless.timeout(Duration::from_secs(rig::sized(2, 300)));
    for _ in 0..3 {
        let blocks = Blocks::new(&visit, 5)?;
        let job = Job::<()>::new(&bench.stream)?;
        unsafe { launch!(job, visit<<<5, 1, 0>>>(0u64, 0usize), &blocks)? };
        job.wait()?;
        assert!(blocks.report()?.is_complete());
        drop(blocks);
        assert!(runs_undisturbed(&endless));
    }
    Ok(())
}
