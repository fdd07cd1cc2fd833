//! Each misuse gives an error that names its fix, and launches nothing.

use std::fmt::Debug;
use std::time::Duration;

use cancel_host::{Blocks, Graph, Job, Outcome, Result, launch, launch_in_slices};
use cancel_tests::Bench;
use rig::{DeviceBuffer, Kernel};

use crate::stops::{complete, run, zeros};
use crate::work::Plan;

const SLICE: Duration = Duration::from_millis(5);

#[track_caller]
fn assert_refused(result: Result<impl Debug>, fix: &str) {
    let error = result.expect_err(fix).to_string();
    assert!(error.contains(fix), "{error:?} does not say {fix:?}");
}

/// The output of the `ledger_` kernels, for up to eight blocks.
struct Records(DeviceBuffer<[u32; 3]>);

impl Records {
    fn new() -> Result<Self> {
        let records = DeviceBuffer::from_slice(&[[0; 3]; 8])?;
        Ok(Self(records))
    }

    fn launch(
        &self,
        job: &Job,
        kernel: &Kernel,
        [grid, block]: [u32; 2],
        blocks: &Blocks,
    ) -> Result<()> {
        unsafe { launch!(*job, kernel<<<grid, block, 0>>>(self.0.as_device_ptr(), 1u32), blocks) }
    }

    fn threads_started(&self) -> Result<u32> {
        Ok(self.0.as_host_vec()?.iter().map(|record| record[0]).sum())
    }
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn grid_too_large_for_a_report_is_refused_before_any_allocation() -> Result<()> {
    let bench = Bench::open()?;
    let kernel = bench.module.kernel("ledger_between_blocks")?;
    let fix = "a report holds at most 4294967295: split the launch";
    assert_refused(Blocks::new(&kernel, (1 << 17, 1 << 15)), fix);
    let largest = (i32::MAX as u32, 65535, 65535);
    assert_refused(Blocks::new(&kernel, largest), fix);
    let sliced = run(&bench.stream, |job| unsafe {
        launch_in_slices!(SLICE, *job, kernel<<<largest, 1, 0>>>(0usize, 1u32))
    });
    assert_refused(sliced, fix);
    assert_refused(Blocks::new(&kernel, 0), "is empty");
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn blocks_need_a_kernel_that_reports() -> Result<()> {
    let bench = Bench::open()?;
    let (silent, records) = (bench.module.kernel("ledger_absent")?, Records::new()?);
    assert_refused(Blocks::new(&silent, 4), "add `report`");
    let blocks = Blocks::new(&bench.module.kernel("ledger_plain")?, 4)?;
    let launched = run(&bench.stream, |job| {
        records.launch(job, &silent, [4, 32], &blocks)
    });
    assert_refused(launched, "add `report`");
    assert_eq!(records.threads_started()?, 0);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn resuming_needs_a_kernel_that_says_it_may() -> Result<()> {
    let bench = Bench::open()?;
    let (kernel, records) = (bench.module.kernel("ledger_plain")?, Records::new()?);
    let blocks = Blocks::new(&kernel, 4)?;
    let launch = |job: &Job| records.launch(job, &kernel, [4, 32], &blocks);
    complete(&bench.stream, launch)?;
    assert_refused(run(&bench.stream, launch), "add `repeatable`");
    assert_eq!(records.threads_started()?, 4 * 32);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn resuming_needs_the_same_kernel_and_size() -> Result<()> {
    let bench = Bench::open()?;
    let (kernel, records) = (bench.module.kernel("ledger_repeatable")?, Records::new()?);
    let other = bench.module.kernel("ledger_between_blocks")?;
    let blocks = Blocks::new(&kernel, 4)?;
    complete(&bench.stream, |job| {
        records.launch(job, &kernel, [4, 32], &blocks)
    })?;
    for (kernel, size) in [(&other, [4, 32]), (&kernel, [8, 32]), (&kernel, [4, 33])] {
        let resumed = run(&bench.stream, |job| {
            records.launch(job, kernel, size, &blocks)
        });
        assert_refused(resumed, "make new ones");
    }
    assert_eq!(blocks.report()?.to_string(), "finished: 0..4");
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn blocks_in_use_can_be_neither_read_nor_launched() -> Result<()> {
    let bench = Bench::open()?;
    let work = Plan::blockwise("resume_increment", 4).start(&bench)?;
    let job = Job::new(&bench.stream)?;
    work.launch(&job)?;
    assert_refused(work.report(), "wait for its job");
    assert_refused(work.launch(&job), "wait for its job");
    assert_refused(
        run(&bench.stream, |other| work.launch_in_slices(other, SLICE)),
        "wait for its job",
    );
    assert_eq!(job.sync()?, Outcome::Completed);
    assert!(work.report()?.is_complete());
    Ok(())
}

#[test]
#[cfg(not(feature = "gpu"))]
fn blocks_of_a_launch_that_faulted_tell_nothing() -> Result<()> {
    let bench = Bench::open()?;
    let work = Plan::blockwise("resume_increment", 9).start(&bench)?;
    let doomed = bench.device.stream()?;
    let settings = cancel_host::cpu::Settings {
        step_limit: 10,
        ..Default::default()
    };
    doomed.configure(settings);
    assert_refused(
        run(&doomed, |job| work.launch_in_slices(job, SLICE)),
        "step limit",
    );
    assert_refused(work.report(), "not known which blocks ran");
    assert_refused(
        run(&bench.stream, |job| work.launch(job)),
        "not known which blocks ran",
    );
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn slices_need_a_kernel_that_stops_between_blocks() -> Result<()> {
    let bench = Bench::open()?;
    let work = Plan::blockwise("resume_fill", 4).start(&bench)?;
    let sliced = run(&bench.stream, |job| work.launch_in_slices(job, SLICE));
    assert_refused(sliced, "stop = between_blocks");
    assert_eq!(work.report()?.to_string(), "did not run: 0..4");
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn slice_must_be_above_zero_and_at_most_two_seconds() -> Result<()> {
    let bench = Bench::open()?;
    let work = Plan::blockwise("resume_increment", 4).start(&bench)?;
    for slice in [Duration::ZERO, Duration::new(2, 1), Duration::MAX] {
        let sliced = run(&bench.stream, |job| work.launch_in_slices(job, slice));
        assert_refused(sliced, "above zero, up to 2 s");
    }
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn graph_holds_neither_blocks_nor_slices() -> Result<()> {
    let bench = Bench::open()?;
    let work = Plan::blockwise("resume_increment", 4).start(&bench)?;
    let fix = "launch those outside the capture";
    assert_refused(Graph::capture(&bench.stream, |job| work.launch(job)), fix);
    assert_refused(
        Graph::capture(&bench.stream, |job| work.launch_in_slices(job, SLICE)),
        fix,
    );
    complete(&bench.stream, |job| work.launch(job))
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn whole_steps_stay_on_one_stream() -> Result<()> {
    let bench = Bench::open()?;
    let (step, cells) = (bench.module.kernel("resume_step")?, zeros(40)?);
    let other = bench.device.stream()?;
    let job = Job::<()>::new(&bench.stream)?;
    unsafe { launch!(job, step<<<1, 40, 0>>>(cells.as_device_ptr(), 1u32))? };
    let elsewhere = unsafe { launch!(job, step<<<1, 40, 0, other>>>(cells.as_device_ptr(), 1u32)) };
    assert_refused(elsewhere, "launch them all on one stream");
    assert_eq!((job.sync()?, job.steps()), (Outcome::Completed, 1));
    Ok(())
}
