//! Launches that are captured and replayed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use anyhow::Result;
use cancel_host::{CancellationToken, Cause, Error, Graph, Job, Outcome, launch};
use cancel_tests::{Bench, rounds, spin_for};
use rig::DeviceBuffer;

use crate::common::*;

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn each_replay_has_its_own_cancel_and_deadline() -> Result<()> {
    let bench = Bench::open()?;
    let spinner = Spinner::new(&bench.module)?;
    let graph = Graph::<()>::capture(&bench.stream, |job| spinner.queue(job))?;
    bench.stream.synchronize()?;
    assert!(!spinner.has_started());
    let other = bench.device.stream()?;
    for (stream, why) in [
        (&bench.stream, Cause::Token),
        (&other, Cause::Timeout),
        (&bench.stream, Cause::Requested),
    ] {
        let token = CancellationToken::new();
        let mut job = Job::new(stream)?.cancel_on(&token);
        spinner.word.set(0, 0);
        unsafe { job.replay(&graph)? };
        spinner.await_start();
        assert_error_says(job.wait_timeout(MOMENT), "still running");
        match why {
            Cause::Token => token.cancel(),
            Cause::Timeout => job = job.timeout(MOMENT),
            _ => job.cancel(),
        }
        assert_eq!(cause(job.wait()), why);
    }
    drop(graph);
    Ok(assert_usable(&bench)?)
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn each_replay_has_its_own_result_and_skips_what_follows_it() -> Result<()> {
    let bench = Bench::open()?;
    let iterate = bench.module.kernel("host_iterate")?;
    let counts = DeviceBuffer::from_slice(&[0u32; 5])?;
    let graph = Graph::<u32>::capture(&bench.stream, |job| {
        (0..5u32).try_for_each(|number| unsafe {
            launch!(job, iterate<<<1, 1, 0>>>(number, 2u32, counts.as_device_ptr()))
        })
    })?;
    for _ in 0..3 {
        let job = Job::new(&bench.stream)?;
        unsafe { job.replay(&graph)? };
        assert_eq!(job.wait()?, Outcome::Found(2));
    }
    assert_eq!(counts.as_host_vec()?, [3, 3, 3, 0, 0]);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn random_cancels_of_replays_give_true_outcomes_and_do_not_leak() -> Result<()> {
    let bench = Bench::open()?;
    let worker = Worker::new(&bench.module)?;
    let mut random = fastrand::Rng::with_seed(2);
    for task in [Task::completes(1), Task::finishes(2), Task::fails(3)] {
        let task = Task {
            work: rig::sized(3000, 300),
            ..task
        };
        let graph = Graph::capture(&bench.stream, |job| worker.queue(job, task))?;
        for _ in 0..rounds(1000, 100) {
            worker.wipe();
            let job = Job::new(&bench.stream)?;
            unsafe { job.replay(&graph)? };
            let cancel = random.bool().then(|| {
                spin_for(Duration::from_micros(random.u64(..40)));
                job.cancel();
                Cause::Requested
            });
            worker.check(task, cancel, job.wait());
        }
    }
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn replay_of_a_stopped_job_runs_nothing() -> Result<()> {
    let bench = Bench::open()?;
    let spinner = Spinner::new(&bench.module)?;
    let graph = Graph::<()>::capture(&bench.stream, |job| spinner.queue(job))?;
    let job = Job::new(&bench.stream)?.timeout(Duration::ZERO);
    unsafe { job.replay(&graph)? };
    assert_eq!(cause(job.wait()), Cause::Timeout);
    assert!(!spinner.has_started());
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn replays_cannot_overlap_or_follow_a_launch() -> Result<()> {
    let bench = Bench::open()?;
    let worker = Worker::new(&bench.module)?;
    let graph = Graph::capture(&bench.stream, |job| worker.queue(job, Task::completes(1)))?;
    let [first, second] = [Job::new(&bench.stream)?, Job::new(&bench.stream)?];
    unsafe {
        first.replay(&graph)?;
        assert_error_says(second.replay(&graph), "last replay is not over");
        assert_error_says(first.replay(&graph), "first launch");
        drop(first);
        second.replay(&graph)?;
    }
    assert_eq!(second.wait()?, Outcome::Completed);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn misuse_within_a_capture_is_an_error_and_spares_the_capture() -> Result<()> {
    let bench = Bench::open()?;
    let (worker, visit) = (
        Worker::new(&bench.module)?,
        bench.module.kernel("host_visit")?,
    );
    let other = bench.device.stream()?;
    let graph = Graph::capture(&bench.stream, |job| {
        assert_error_says(job.sync(), "a capture runs nothing");
        assert_error_says(job.wait_timeout(MOMENT), "a capture runs nothing");
        let outsider = Job::new(&bench.stream)?;
        assert_error_says(worker.queue(&outsider, Task::fails(1)), "is being captured");
        let elsewhere = unsafe { launch!(job, visit<<<1, 1, 0, other>>>(0u64, 0usize)) };
        assert_error_says(elsewhere, "not part of the capture");
        worker.queue(job, Task::finishes(2))
    })?;
    let job = Job::new(&bench.stream)?;
    unsafe { job.replay(&graph)? };
    assert_eq!(job.wait()?, Outcome::Found(2));
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn capture_that_is_empty_fails_or_panics_frees_the_stream() -> Result<()> {
    let bench = Bench::open()?;
    let capture = |record: fn() -> _| Graph::<()>::capture(&bench.stream, |_| record());
    assert_error_says(capture(|| Ok(())), "no cancellable launch");
    assert_error_says(capture(|| Err(Error::Invalid("mine".into()))), "mine");
    assert!(catch_unwind(AssertUnwindSafe(|| capture(|| panic!("on purpose")))).is_err());
    Ok(assert_usable(&bench)?)
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn earlier_job_is_not_swallowed_by_a_capture_on_a_thread_without_a_context() -> Result<()> {
    let bench = Bench::open()?;
    let worker = Worker::new(&bench.module)?;
    let earlier = Job::new(&bench.stream)?;
    worker.queue(&earlier, Task::finishes(1))?;
    let capture = || {
        Graph::capture(&bench.stream, |job| {
            assert_eq!(earlier.wait()?, Outcome::Found(1));
            worker.queue(job, Task::finishes(2))
        })
    };
    let graph = std::thread::scope(|scope| scope.spawn(capture).join().unwrap())?;
    let job = Job::new(&bench.stream)?;
    unsafe { job.replay(&graph)? };
    drop(graph);
    assert_eq!(job.wait()?, Outcome::Found(2));
    Ok(())
}
