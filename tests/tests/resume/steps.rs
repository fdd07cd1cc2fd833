//! Whole steps: a stopped simulation equals an unstopped one of the reported length.

use cancel_host::{Graph, Job, Outcome, Result, launch};
use cancel_tests::{Bench, rounds};
use rig::{DeviceBuffer, Kernel};

use crate::stops::{BALLAST, Window, complete, run, until_stopped, zeros};
use crate::work::THREADS;

const GRID: u32 = rig::sized(1500, 6);
const STEPS: u32 = rig::sized(40, 5);
const ROUNDS: u32 = rig::sized(500, 2);

/// A simulation, and a twin that is never stopped.
struct Twins<'b> {
    bench: &'b Bench,
    step: Kernel<'b>,
    cells: DeviceBuffer<u32>,
    twin: DeviceBuffer<u32>,
}

impl<'b> Twins<'b> {
    fn new(bench: &'b Bench) -> Result<Self> {
        let step = bench.module.kernel("resume_step")?;
        Ok(Self {
            bench,
            step,
            cells: zeros(GRID * THREADS)?,
            twin: zeros(GRID * THREADS)?,
        })
    }

    fn queue(&self, job: &Job, cells: &DeviceBuffer<u32>, steps: u32) -> Result<()> {
        let step = &self.step;
        (0..steps).try_for_each(|_| unsafe {
            launch!(*job, step<<<GRID, THREADS, BALLAST>>>(cells.as_device_ptr(), ROUNDS))
        })
    }

    fn launch(&self, job: &Job) -> Result<()> {
        self.queue(job, &self.cells, STEPS)
    }

    /// Takes the twin as far as `outcome` says, and returns how far that is.
    fn check(&self, outcome: Outcome) -> Result<u32> {
        let steps = match outcome {
            Outcome::Cancelled(stop) => stop.steps,
            _ => STEPS,
        };
        assert_eq!(outcome == Outcome::Completed, steps == STEPS);
        complete(&self.bench.stream, |job| self.queue(job, &self.twin, steps))?;
        let same = self.cells.as_host_vec()? == self.twin.as_host_vec()?;
        assert!(same, "the state is not that of {steps} whole steps");
        Ok(steps)
    }

    fn check_random_stops(&self, launch: impl Fn(&Job) -> Result<()>) -> Result<()> {
        let window = Window {
            launches: STEPS,
            ..Window::at_entries(800, 0..4)
        };
        until_stopped(rounds(100, 100), |random| {
            let steps = self.check(window.stop(&self.bench.stream, random, &launch)?)?;
            Ok((1..STEPS).contains(&steps))
        })
    }
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn stopped_simulation_equals_an_unstopped_one_of_the_reported_steps() -> Result<()> {
    let bench = Bench::open()?;
    let twins = Twins::new(&bench)?;
    twins.check_random_stops(|job| twins.launch(job))
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn each_replay_of_a_graph_reports_its_own_steps() -> Result<()> {
    let bench = Bench::open()?;
    let twins = Twins::new(&bench)?;
    let graph = Graph::capture(&bench.stream, |job| twins.launch(job))?;
    let replay = |job: &Job| unsafe { job.replay(&graph) };
    twins.check_random_stops(replay)?;
    assert_eq!(twins.check(run(&bench.stream, replay)?)?, STEPS);
    Ok(())
}

#[test]
#[cfg(not(feature = "gpu"))]
fn steps_are_whole_after_a_stop_at_any_poll() -> Result<()> {
    let bench = Bench::open()?;
    let twins = Twins::new(&bench)?;
    let mut seen = std::collections::BTreeSet::new();
    crate::stops::sweep(|stream| {
        seen.insert(twins.check(run(stream, |job| twins.launch(job))?)?);
        Ok(())
    })?;
    assert!(seen.into_iter().eq(0..=STEPS));
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn steps_add_up_across_syncs_and_end_at_a_cut_kernel() -> Result<()> {
    let bench = Bench::open()?;
    let twins = Twins::new(&bench)?;
    let hold = bench.module.kernel("resume_hold")?;
    let job = Job::new(&bench.stream)?;
    for (more, total) in [(0, 0), (1, 1), (2, 3)] {
        twins.queue(&job, &twins.cells, more)?;
        assert_eq!((job.sync()?, job.steps()), (Outcome::Completed, total));
    }
    unsafe { launch!(job, hold<<<1, 1, 0>>>())? };
    twins.launch(&job)?;
    job.cancel();
    let outcome = job.wait()?;
    assert_eq!(twins.check(outcome)?, 3);
    let said = "the host asked for it after 3 whole steps";
    assert!(matches!(outcome, Outcome::Cancelled(stop) if stop.to_string() == said));
    Ok(())
}
