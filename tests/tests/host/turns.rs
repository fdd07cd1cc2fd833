//! A job among other work on its stream.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use cancel_host::{Blocks, Cause, Job, launch};
use cancel_tests::kernels::host::NOBODY;
use cancel_tests::{Bench, Mailbox};
use rig::{DeviceBuffer, sized};

use crate::common::*;

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn job_cancelled_before_its_turn_writes_nothing_and_is_not_waited_for() -> Result<()> {
    const LAUNCHES: u32 = sized(100, 3);
    let bench = Bench::open()?;
    let iterate = bench.module.kernel("host_iterate")?;
    let counts = DeviceBuffer::from_slice(&[0u32; LAUNCHES as usize])?;
    for (wait, blocks) in WAITS
        .into_iter()
        .zip([1, sized(1000, 10)].into_iter().cycle())
    {
        // A job that has just run gives the host the GPU's clock, with which the next launch may skip its entry poll.
        assert_usable(&bench)?;
        let ahead = Plain::queue(&bench, Mailbox::new(1)?)?;
        let job = Job::new(&bench.stream)?.doorbell(false);
        let count = bench.module.kernel("host_count")?;
        for number in 0..LAUNCHES {
            unsafe { launch!(job, count<<<blocks, 32, 0>>>(number, counts.as_device_ptr()))? };
        }
        job.cancel();
        assert_eq!(wait(job).map_or(Cause::Requested, cause), Cause::Requested);
        drop(ahead);
        bench.stream.synchronize()?;
        assert_eq!(counts.as_host_vec()?, [0; LAUNCHES as usize]);
    }
    // Nor does the job write anything if the wait begins after its turn on the stream.
    let ahead = Plain::queue(&bench, Mailbox::new(1)?)?;
    let job = Job::<u32>::new(&bench.stream)?;
    unsafe {
        launch!(job, iterate<<<sized(1000, 10), 32, 0>>>(0u32, NOBODY, counts.as_device_ptr()))?
    };
    job.cancel();
    thread::sleep(MOMENT);
    drop(ahead);
    bench.stream.synchronize()?;
    assert_eq!(cause(job.wait()), Cause::Requested);
    assert_eq!(counts.as_host_vec()?[0], 0);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn report_of_a_launch_cancelled_before_its_turn_has_no_block_started() -> Result<()> {
    let bench = Bench::open()?;
    let visit = bench.module.kernel("host_visit")?;
    let blocks = Blocks::new(&visit, 5)?;
    let ahead = Plain::queue(&bench, Mailbox::new(1)?)?;
    let job = Job::<()>::new(&bench.stream)?;
    unsafe { launch!(job, visit<<<5, 1, 0>>>(0u64, 0usize), &blocks)? };
    assert_eq!(cause(job.timeout(MOMENT).wait()), Cause::Timeout);
    drop(ahead);
    assert_eq!(blocks.report()?.not_started.len(), 5);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn every_wait_ends_with_the_jobs_own_launches() -> Result<()> {
    let bench = Bench::open()?;
    let spinner = Spinner::new(&bench.module)?;
    // Loading it later could wait for the spinner.
    drop(Plain::queue(&bench, Mailbox::new(1)?)?);
    for wait in WAITS {
        let (job, word) = (Job::new(&bench.stream)?, Mailbox::new(1)?);
        spinner.start(&job)?;
        let _behind = Plain::queue(&bench, word)?;
        job.cancel();
        assert_eq!(wait(job).map_or(Cause::Requested, cause), Cause::Requested);
    }
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn two_tasks_on_one_stream_and_one_thread_both_time_out() -> Result<()> {
    let bench = Bench::open()?;
    let spinner = Spinner::new(&bench.module)?;
    let task = async |millis| {
        let job = Job::<()>::new(&bench.stream)?;
        spinner.queue(&job)?;
        anyhow::Ok(
            tokio::time::timeout(Duration::from_millis(millis), job)
                .await
                .is_err(),
        )
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?;
    let (first, second) = runtime.block_on(futures_lite::future::zip(task(300), task(50)));
    assert!(first? && second?);
    Ok(assert_usable(&bench)?)
}
