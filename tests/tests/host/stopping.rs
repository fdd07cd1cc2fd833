//! The ways to stop a job.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use cancel_host::{CancellationToken, Cause, Job, Outcome, Race};
use cancel_tests::{Bench, eventually, in_child, isolated};
use rig::{Device, Kernels};

use crate::common::*;

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn cancel_stops_a_running_kernel_and_the_stream_goes_on() -> Result<()> {
    let bench = Bench::open()?;
    let job = Job::<()>::new(&bench.stream)?;
    Spinner::new(&bench.module)?.start(&job)?;
    job.cancel();
    assert_eq!(cause(job.wait()), Cause::Requested);
    Ok(assert_usable(&bench)?)
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn parent_token_stops_a_job_from_another_thread() -> Result<()> {
    let bench = Bench::open()?;
    let token = CancellationToken::new();
    let job = Job::<()>::new(&bench.stream)?.cancel_on(&token.child_token());
    Spinner::new(&bench.module)?.start(&job)?;
    thread::spawn(move || drop(token.drop_guard()));
    assert_eq!(cause(job.wait()), Cause::Token);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn deadline_fires_though_nobody_waits() -> Result<()> {
    let bench = Bench::open()?;
    let spinner = Spinner::new(&bench.module)?;
    let job = Job::<()>::new(&bench.stream)?;
    spinner.start(&job)?;
    let job = job.timeout(MOMENT);
    bench.stream.synchronize()?;
    assert_eq!(cause(job.wait()), Cause::Timeout);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn deadline_that_never_comes_stops_nothing() -> Result<()> {
    let bench = Bench::open()?;
    let job = Job::new(&bench.stream)?.timeout(Duration::MAX);
    Worker::new(&bench.module)?.queue(&job, Task::completes(1))?;
    assert_eq!(job.wait_timeout(Duration::MAX)?, Outcome::Completed);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn job_stopped_before_its_launch_runs_no_kernel() -> Result<()> {
    let bench = Bench::open()?;
    let spinner = Spinner::new(&bench.module)?;
    let token = CancellationToken::new();
    let new = || Job::<()>::new(&bench.stream);
    let before_the_cancel = new()?.cancel_on(&token);
    token.cancel();
    for (job, why) in [
        (before_the_cancel, Cause::Token),
        (new()?.cancel_on(&token), Cause::Token),
        (new()?.timeout(Duration::ZERO), Cause::Timeout),
    ] {
        spinner.queue(&job)?;
        assert_eq!(cause(job.wait()), why);
    }
    bench.stream.synchronize()?;
    assert!(!spinner.has_started());
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn late_cancel_still_reports_completed() -> Result<()> {
    let bench = Bench::open()?;
    let job = Job::new(&bench.stream)?;
    Worker::new(&bench.module)?.queue(&job, Task::completes(1))?;
    bench.stream.synchronize()?;
    job.cancel();
    assert_eq!(job.wait()?, Outcome::Completed);
    Ok(assert_usable(&bench)?)
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn token_of_an_ended_job_does_not_reach_the_next() -> Result<()> {
    let bench = Bench::open()?;
    let (worker, spinner) = (Worker::new(&bench.module)?, Spinner::new(&bench.module)?);
    let token = CancellationToken::new();
    let ended = Job::new(&bench.stream)?.cancel_on(&token);
    worker.queue(&ended, Task::completes(1))?;
    ended.wait()?;
    let next = Job::<()>::new(&bench.stream)?;
    spinner.start(&next)?;
    token.cancel();
    thread::sleep(MOMENT);
    assert!(runs_undisturbed(&next));
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn first_cause_is_the_one_reported() -> Result<()> {
    let bench = Bench::open()?;
    let token = CancellationToken::new();
    let job = Job::<()>::new(&bench.stream)?.cancel_on(&token);
    Spinner::new(&bench.module)?.start(&job)?;
    token.cancel();
    job.cancel();
    assert_eq!(cause(job.timeout(Duration::ZERO).wait()), Cause::Token);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn one_token_stops_jobs_on_every_stream_thread_and_device() -> Result<()> {
    let _bench = Bench::open()?;
    let devices = Device::all()?;
    let modules: Vec<_> = devices
        .iter()
        .map(|device| device.load(Kernels::Tests))
        .collect::<Result<_, _>>()?;
    let mut lanes = Vec::new();
    for (device, module) in devices.iter().zip(&modules) {
        for _ in 0..3 {
            lanes.push((device.stream()?, Spinner::new(module)?));
        }
    }
    let token = CancellationToken::new();
    thread::scope(|scope| {
        let stop_all = token.clone().drop_guard();
        // These threads have no current context.
        for (stream, spinner) in &lanes {
            scope.spawn(|| {
                let job = Job::<()>::new(stream).unwrap().cancel_on(&token);
                spinner.queue(&job).unwrap();
                assert_eq!(cause(job.wait()), Cause::Token);
            });
        }
        lanes.iter().for_each(|(_, spinner)| spinner.await_start());
        drop(stop_all);
    });
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn finish_or_failure_stops_the_siblings_though_nobody_waits() -> Result<()> {
    let bench = Bench::open()?;
    let (worker, spinner) = (Worker::new(&bench.module)?, Spinner::new(&bench.module)?);
    let other = bench.device.stream()?;
    for task in [Task::finishes(1), Task::fails(2)] {
        let race = Race::new();
        let loser = Job::<u32>::new(&other)?.in_race(&race);
        spinner.start(&loser)?;
        let winner = Job::new(&bench.stream)?.in_race(&race);
        worker.queue(&winner, task)?;
        other.synchronize()?;
        assert_eq!(cause(loser.wait()), Cause::Sibling);
        worker.check(task, None, winner.wait());

        let latecomer = Job::<u32>::new(&other)?.in_race(&race);
        spinner.queue(&latecomer)?;
        assert_eq!(cause(latecomer.wait()), Cause::Sibling);
    }
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn sibling_that_completes_or_is_cancelled_stops_nobody() -> Result<()> {
    let bench = Bench::open()?;
    let (worker, spinner) = (Worker::new(&bench.module)?, Spinner::new(&bench.module)?);
    let other = bench.device.stream()?;
    let race = Race::new();
    let searching = Job::<u32>::new(&other)?.in_race(&race);
    spinner.start(&searching)?;

    let sibling = Job::new(&bench.stream)?.in_race(&race);
    worker.queue(&sibling, Task::completes(1))?;
    assert_eq!(sibling.sync()?, Outcome::Completed);
    spinner.start(&sibling)?;
    drop(sibling);
    thread::sleep(MOMENT);
    assert!(runs_undisturbed(&searching));
    Ok(())
}

#[cfg(unix)]
fn press_ctrl_c() {
    assert_eq!(unsafe { libc::raise(libc::SIGINT) }, 0);
}

#[cfg(unix)]
#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn ctrl_c_stops_the_job_and_later_ones_but_not_the_process() -> Result<()> {
    isolated(&[], || {
        let bench = Bench::open()?;
        let spinner = Spinner::new(&bench.module)?;
        let job = Job::<()>::new(&bench.stream)?.cancel_on_ctrl_c()?;
        spinner.start(&job)?;
        press_ctrl_c();
        assert_eq!(cause(job.wait()), Cause::CtrlC);
        let later = Job::<()>::new(&bench.stream)?.cancel_on_ctrl_c()?;
        spinner.queue(&later)?;
        assert_eq!(cause(later.wait()), Cause::CtrlC);
        Ok(assert_usable(&bench)?)
    })
}

#[cfg(unix)]
#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn second_ctrl_c_ends_the_process_under_a_deaf_kernel() -> Result<()> {
    let ended = in_child(&[], || {
        let bench = Bench::open()?;
        let job = Job::new(&bench.stream)?.cancel_on_ctrl_c()?;
        Deaf::new(&bench.module)?.start(&job, None)?;
        press_ctrl_c();
        eventually(|| !runs_undisturbed(&job));
        println!("survived the first");
        press_ctrl_c();
        anyhow::bail!("the wait returned {:?}", job.wait())
    })?;
    let ended = ended.expect("the child does not return");
    assert!(
        ended.output.contains("survived the first"),
        "{}",
        ended.output
    );
    assert_eq!(ended.status.code(), Some(130), "{}", ended.output);
    Ok(())
}

#[cfg(unix)]
#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn ctrl_c_reaches_an_earlier_handler_and_tokio_too() -> Result<()> {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    use tokio::signal::unix::{SignalKind, signal};

    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    extern "C" fn handler(_: libc::c_int) {
        HAS_RUN.store(true, SeqCst);
    }
    isolated(&[], || {
        unsafe { libc::signal(libc::SIGINT, handler as *const () as usize) };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let mut listener = runtime.block_on(async { signal(SignalKind::interrupt()) })?;
        let bench = Bench::open()?;
        let job = Job::<()>::new(&bench.stream)?.cancel_on_ctrl_c()?;
        Spinner::new(&bench.module)?.start(&job)?;
        press_ctrl_c();
        assert_eq!(cause(job.wait()), Cause::CtrlC);
        assert_eq!(runtime.block_on(listener.recv()), Some(()));
        assert!(HAS_RUN.load(SeqCst));
        Ok(())
    })
}
