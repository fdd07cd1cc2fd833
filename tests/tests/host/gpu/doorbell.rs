//! A ring stops only its own job, and no job needs one.

use anyhow::Result;
use cancel_device::control::BELLS;
use cancel_host::{Cause, Job, Outcome};
use cancel_tests::Bench;
use rig::Kernels;

use crate::common::*;

#[test]
#[ignore = "needs a GPU"]
fn ring_for_a_job_that_shares_its_bell_leaves_the_other_running() -> Result<()> {
    let bench = Bench::open()?;
    let (worker, spinner) = (Worker::new(&bench.module)?, Spinner::new(&bench.module)?);
    let other = bench.device.stream()?;
    let bystander = Job::<()>::new(&other)?;
    spinner.start(&bystander)?;
    // With every bell taken, later jobs share each in turn.
    let mut holders = Vec::new();
    for tag in 1..=BELLS as u32 {
        let job = Job::new(&bench.stream)?;
        worker.queue(&job, Task::completes(tag))?;
        assert_eq!(job.sync()?, Outcome::Completed);
        holders.push(job);
    }
    for _ in 0..3 * BELLS {
        let job = Job::<()>::new(&bench.stream)?;
        spinner.start(&job)?;
        job.cancel();
        assert_eq!(cause(job.wait()), Cause::Requested);
    }
    assert!(runs_undisturbed(&bystander));
    for (tag, job) in (1000..).zip(holders) {
        let task = Task {
            work: 5000,
            ..Task::completes(tag)
        };
        worker.queue(&job, task)?;
        worker.check(task, None, job.wait());
    }
    bystander.cancel();
    assert_eq!(cause(bystander.wait()), Cause::Requested);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn job_over_two_modules_stops_in_both_with_the_doorbell_and_without() -> Result<()> {
    let bench = Bench::open()?;
    let (second, other) = (bench.device.load(Kernels::Tests)?, bench.device.stream()?);
    let (here, there) = (Spinner::new(&bench.module)?, Spinner::new(&second)?);
    let endless = second.kernel("host_endless")?;
    for rings in [true, false] {
        let job = Job::<()>::new(&bench.stream)?.doorbell(rings);
        here.start(&job)?;
        there.word.set(0, 0);
        unsafe { cancel_host::launch!(job, endless<<<2, 2, 0, other>>>(there.word.address()))? };
        there.await_start();
        job.cancel();
        assert_eq!(cause(job.wait()), Cause::Requested);
    }
    Ok(assert_usable(&bench)?)
}
