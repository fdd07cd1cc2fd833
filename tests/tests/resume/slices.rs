//! Time slices.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use cancel_host::{Cause, Job, Outcome, Result, launch, launch_in_slices};
use cancel_tests::{Bench, rounds};
use rig::DeviceBuffer;

use crate::stops::{complete, run, until_stopped, zeros};
use crate::work::{Plan, THREADS};

const GRID: u32 = rig::sized(5000, 40);
const PLAN: Plan = Plan::blockwise("resume_increment", GRID);
const SHORTEST: Duration = Duration::from_nanos(1);

/// Runs `work` here, and `beside` on another thread again and again until it says that it is done.
fn meanwhile<T>(mut beside: impl FnMut() -> bool + Send, work: impl FnOnce() -> T) -> T {
    struct End<'a>(&'a AtomicBool);
    impl Drop for End<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let ended = AtomicBool::new(false);
    thread::scope(|scope| {
        let _end = End(&ended);
        scope.spawn(|| {
            while !ended.load(Relaxed) && !beside() {
                thread::yield_now();
            }
        });
        work()
    })
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn slices_of_any_length_run_each_block_once() -> Result<()> {
    let bench = Bench::open()?;
    for kernel in ["resume_increment", "resume_increment_together"] {
        let plan = Plan { kernel, ..PLAN };
        let expected = plan.uninterrupted(&bench)?;
        for nanos in [1, 5_000, 100_000, 2_000_000_000] {
            let work = plan.start(&bench)?;
            complete(&bench.stream, |job| {
                work.launch_in_slices(job, Duration::from_nanos(nanos))
            })?;
            assert!(work.report()?.is_complete());
            work.assert_cells(&expected)?;
        }
    }
    Ok(())
}

/// Each slice polls once for each block that is left, so the polls count the slices.
#[test]
#[cfg(not(feature = "gpu"))]
fn every_slice_runs_a_block_even_at_one_nanosecond() -> Result<()> {
    const BLOCKS: usize = 8;
    let bench = Bench::open()?;
    let plan = Plan {
        grid: BLOCKS as u32,
        ..PLAN
    };
    let expected = plan.uninterrupted(&bench)?;
    let polls = crate::stops::sweep(|stream| {
        let work = plan.start(&bench)?;
        run(stream, |job| work.launch_in_slices(job, SHORTEST))?;
        work.finish_as(&expected)
    })?;
    assert!(
        (2 * BLOCKS..=(1..=BLOCKS).sum()).contains(&polls),
        "{polls} polls"
    );
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn job_goes_on_after_its_slices_and_counts_them_all() -> Result<()> {
    let bench = Bench::open()?;
    let (kernel, cells) = (bench.module.kernel(PLAN.kernel)?, zeros(GRID * THREADS)?);
    let out = cells.as_device_ptr();
    let job = Job::<()>::new(&bench.stream)?;
    for _ in 0..2 {
        unsafe {
            launch!(job, kernel<<<GRID, THREADS, 0>>>(out, PLAN.rounds))?;
            launch_in_slices!(SHORTEST, job, kernel<<<GRID, THREADS, 0>>>(out, PLAN.rounds))?;
        }
    }
    assert_eq!(job.sync()?, Outcome::Completed);
    assert_eq!(job.progress().get(), 4 * u64::from(GRID));
    assert!(cells.as_host_vec()?.iter().all(|&cell| cell as u8 == 4));
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn cancel_ends_the_slices_and_the_rest_can_be_resumed() -> Result<()> {
    let bench = Bench::open()?;
    let expected = PLAN.uninterrupted(&bench)?;
    until_stopped(rounds(50, 8), |random| {
        let work = PLAN.start(&bench)?;
        let job = Job::new(&bench.stream)?;
        let (progress, enough) = (job.progress(), random.u64(1..u64::from(GRID) / 2));
        let cancel = || (progress.get() >= enough).then(|| job.cancel()).is_some();
        meanwhile(cancel, || work.launch_in_slices(&job, SHORTEST))?;
        let (outcome, report) = (job.wait()?, work.report()?);
        match outcome {
            Outcome::Cancelled(stop) => {
                assert!(stop.cause == Cause::Requested && !report.is_complete())
            }
            _ => assert!(report.is_complete()),
        }
        assert!(report.cut.is_empty());
        assert_eq!(progress.get(), report.finished.len());
        complete(&bench.stream, |job| {
            work.launch_in_slices(job, Duration::from_millis(1))
        })?;
        work.assert_cells(&expected)?;
        Ok(!report.is_complete())
    })
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn cancelled_job_runs_no_slice() -> Result<()> {
    let bench = Bench::open()?;
    let work = PLAN.start(&bench)?;
    let outcome = run(&bench.stream, |job| {
        job.cancel();
        work.launch_in_slices(job, SHORTEST)
    })?;
    assert!(matches!(outcome, Outcome::Cancelled(_)));
    assert!(work.cells.as_host_vec()?.iter().all(|&cell| cell == 0));
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn finish_ends_the_slices() -> Result<()> {
    let bench = Bench::open()?;
    let (module, grid) = (&bench.module, rig::sized(1_000_000, 100));
    let visits = DeviceBuffer::from_slice(&vec![0u8; grid as usize])?;
    let outcome = run(&bench.stream, |job| unsafe {
        launch_in_slices!(SHORTEST, *job, module.ledger_finish_between_blocks<<<grid, 1, 0>>>(visits.as_device_ptr(), 10u32))
    })?;
    assert_eq!(outcome, Outcome::Found(()));
    let visits = visits.as_host_vec()?;
    assert_eq!((visits[10], visits.last()), (1, Some(&0)));
    Ok(())
}

/// The urgent job is on the same stream, so it can see half-done work only between two slices.
#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn urgent_work_runs_between_slices() -> Result<()> {
    let bench = Bench::open()?;
    let count = bench.module.kernel("counting_visited")?;
    until_stopped(1, |_| {
        let work = PLAN.start(&bench)?;
        let cells = &work.cells;
        let look = || {
            bench.device.enter()?;
            let job = Job::<u32>::new(&bench.stream)?;
            unsafe {
                launch!(job, count<<<1, 1, 0>>>(cells.as_device_ptr(), cells.len(), THREADS as usize))?
            };
            job.wait()
        };
        let mut got_between = false;
        let urgent = || {
            got_between = matches!(
                look().expect("the urgent job runs"),
                Outcome::Found(1..GRID)
            );
            got_between
        };
        meanwhile(urgent, || {
            complete(&bench.stream, |job| work.launch_in_slices(job, SHORTEST))
        })?;
        Ok(got_between)
    })
}
