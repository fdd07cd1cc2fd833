//! Jobs of many launches, and streams with many jobs.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use cancel_host::{Cause, Job, Outcome, launch};
use cancel_tests::Bench;
use cancel_tests::kernels::host::NOBODY;
use rig::{DeviceBuffer, sized};

use crate::common::*;

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn none_of_1000_queued_launches_runs_after_the_one_that_finishes() -> Result<()> {
    let bench = Bench::open()?;
    let (iterate, spinner) = (
        bench.module.kernel("host_iterate")?,
        Spinner::new(&bench.module)?,
    );
    let (blocks, block) = sized((600, 128), (5, 2));
    for last in [0, 1, 437, 999] {
        let counts = DeviceBuffer::from_slice(&[0u32; 1000])?;
        // It holds the launches back, so that the device and not the host leaves them out. The
        // deadline is for a driver whose queue is too short for them.
        let gate = Job::<()>::new(&bench.stream)?;
        spinner.start(&gate)?;
        let gate = gate.timeout(Duration::from_millis(250));
        let job = Job::<u32>::new(&bench.stream)?;
        for number in 0..1000u32 {
            unsafe {
                launch!(job, iterate<<<blocks, block, 0>>>(number, last, counts.as_device_ptr()))?
            };
        }
        drop(gate);
        assert_eq!(job.wait()?, Outcome::Found(last));
        let counts = counts.as_host_vec()?;
        let (before, after) = (&counts[..last as usize], &counts[last as usize + 1..]);
        assert_eq!(before, vec![blocks * block; before.len()]);
        assert_eq!(after, vec![0; after.len()]);
    }
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn launch_queued_behind_a_cut_one_does_not_run() -> Result<()> {
    let bench = Bench::open()?;
    let [first, second] = [Spinner::new(&bench.module)?, Spinner::new(&bench.module)?];
    let job = Job::<()>::new(&bench.stream)?;
    first.start(&job)?;
    second.queue(&job)?;
    job.cancel();
    assert_eq!(cause(job.wait()), Cause::Requested);
    assert!(!second.has_started());
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn sync_midway_tells_whether_the_job_has_stopped() -> Result<()> {
    let bench = Bench::open()?;
    let iterate = bench.module.kernel("host_iterate")?;
    let counts = DeviceBuffer::from_slice(&[0u32; 4])?;
    let job = Job::<u32>::new(&bench.stream)?;
    let step = |number: u32, last: u32| {
        unsafe { launch!(job, iterate<<<1, 1, 0>>>(number, last, counts.as_device_ptr()))? };
        job.sync()
    };
    assert_eq!(step(0, NOBODY)?, Outcome::Completed);
    assert_eq!(counts.as_host_vec()?, [1, 0, 0, 0]);
    assert_eq!(step(1, NOBODY)?, Outcome::Completed);
    assert_eq!(step(2, 2)?, Outcome::Found(2));
    assert_eq!(step(3, 3)?, Outcome::Found(2));
    assert_eq!(counts.as_host_vec()?, [1, 1, 1, 0]);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn finish_on_one_stream_stops_the_job_on_another_while_a_thread_syncs() -> Result<()> {
    let bench = Bench::open()?;
    let (iterate, spinner) = (
        bench.module.kernel("host_iterate")?,
        Spinner::new(&bench.module)?,
    );
    let counts = DeviceBuffer::from_slice(&[0u32])?;
    let other = bench.device.stream()?;
    let job = Job::<u32>::new(&bench.stream)?;
    spinner.start(&job)?;
    thread::scope(|scope| {
        let syncing = scope.spawn(|| job.sync());
        thread::sleep(MOMENT);
        assert!(runs_undisturbed(&job));
        unsafe { launch!(job, iterate<<<1, 1, 0, other>>>(0u32, 0u32, counts.as_device_ptr()))? };
        assert_eq!(syncing.join().unwrap()?, Outcome::Found(0));
        Ok(())
    })
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn wait_covers_every_stream_of_the_job() -> Result<()> {
    let bench = Bench::open()?;
    let (deaf, visit) = (
        Deaf::new(&bench.module)?,
        bench.module.kernel("host_visit")?,
    );
    let other = bench.device.stream()?;
    let job = Job::new(&bench.stream)?;
    deaf.start(&job, Some(5))?;
    unsafe { launch!(job, visit<<<1, 1, 0, other>>>(0u64, 0usize))? };
    other.synchronize()?;
    let still_runs = runs_undisturbed(&job);
    deaf.release();
    assert!(still_runs);
    assert_eq!(failure(job.wait()).code, 5);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn job_does_not_wait_for_a_later_job_on_its_stream() -> Result<()> {
    let bench = Bench::open()?;
    let (worker, spinner) = (Worker::new(&bench.module)?, Spinner::new(&bench.module)?);
    let earlier = Job::new(&bench.stream)?;
    worker.queue(&earlier, Task::finishes(9))?;
    let later = Job::<()>::new(&bench.stream)?;
    spinner.start(&later)?;
    assert_eq!(earlier.wait()?, Outcome::Found(9));
    assert!(runs_undisturbed(&later));
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn stopping_a_job_leaves_the_next_on_its_stream_whole() -> Result<()> {
    let bench = Bench::open()?;
    let (worker, spinner) = (Worker::new(&bench.module)?, Spinner::new(&bench.module)?);
    let [earlier, later] = [Job::new(&bench.stream)?, Job::new(&bench.stream)?];
    spinner.start(&earlier)?;
    let task = Task {
        work: 5000,
        ..Task::completes(1)
    };
    worker.queue(&later, task)?;
    spinner.queue(&earlier)?;
    earlier.cancel();
    worker.check(task, None, later.wait());
    assert_eq!(cause(earlier.wait()), Cause::Requested);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn job_cancelled_in_the_queue_stops_when_its_turn_comes() -> Result<()> {
    let bench = Bench::open()?;
    let spinner = Spinner::new(&bench.module)?;
    let [earlier, later] = [Job::<()>::new(&bench.stream)?, Job::new(&bench.stream)?];
    spinner.start(&earlier)?;
    spinner.queue(&later)?;
    later.cancel();
    thread::sleep(MOMENT);
    let undisturbed = runs_undisturbed(&earlier);
    drop(earlier);
    assert!(undisturbed);
    assert_eq!(cause(later.wait()), Cause::Requested);
    Ok(())
}
