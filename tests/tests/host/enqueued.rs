//! Work of a job that cannot be cut.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::Result;
use cancel_host::{Cause, Error, Job, Outcome};
use cancel_tests::{Bench, Mailbox};

use crate::common::*;

fn is_running(job: &Job) -> bool {
    matches!(job.wait_timeout(MOMENT), Err(Error::StillRunning { .. }))
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn wait_covers_enqueued_work_though_the_job_was_cancelled() -> Result<()> {
    let bench = Bench::open()?;
    let (job, word) = (Job::<()>::new(&bench.stream)?, Mailbox::new(1)?);
    let plain = job
        .enqueue(|| Plain::queue(&bench, word))?
        .expect("the job has not stopped")?;
    job.cancel();
    assert!(is_running(&job));
    drop(plain);
    assert_eq!(job.wait()?, Outcome::Completed);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn work_is_not_queued_once_the_job_has_stopped_and_the_outcome_says_so() -> Result<()> {
    let bench = Bench::open()?;
    let job = Job::<()>::new(&bench.stream)?;
    job.cancel();
    assert_eq!(job.enqueue(|| "queued")?, None);
    assert_eq!(cause(job.wait()), Cause::Requested);

    let (worker, job) = (Worker::new(&bench.module)?, Job::new(&bench.stream)?);
    worker.queue(&job, Task::finishes(7))?;
    job.sync()?;
    assert_eq!(job.enqueue(|| "queued")?, None);
    assert!(matches!(job.wait()?, Outcome::Found(_)));
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn work_may_use_the_job_and_is_covered_though_it_panics() -> Result<()> {
    let bench = Bench::open()?;
    let (job, word, mut plain) = (Job::<()>::new(&bench.stream)?, Mailbox::new(1)?, None);
    let work = || {
        assert_eq!(job.steps(), 0);
        plain = Plain::queue(&bench, word).ok();
        panic!("after queueing");
    };
    assert!(catch_unwind(AssertUnwindSafe(|| job.on(&bench.stream)?.enqueue(work))).is_err());
    assert!(is_running(&job));
    drop(plain);
    assert_eq!(job.wait()?, Outcome::Completed);
    Ok(())
}
