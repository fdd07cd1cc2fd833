//! The progress count never goes down, and ends exact.

use cancel_host::{Graph, Job, Outcome, Result, launch};
use cancel_tests::{Bench, rounds};
use rig::{DeviceBuffer, Kernel};

use crate::stops::{Window, complete, until_stopped};
use crate::work::THREADS;

const GRID: u32 = 3;
const LAPS: u32 = rig::sized(100, 4);
const ROUNDS: u32 = rig::sized(200, 3);
/// More than fits in 32 bits.
const UNITS: u64 = (1 << 32) + 3;
/// What a launch of [`LAPS`] reports.
const WHOLE: u64 = (GRID * THREADS * LAPS) as u64 * UNITS;

/// A kernel that reports its laps, and counts them itself too.
struct Laps<'b> {
    bench: &'b Bench,
    kernel: Kernel<'b>,
    tallies: DeviceBuffer<[u32; 2]>,
}

impl<'b> Laps<'b> {
    fn new(bench: &'b Bench) -> Result<Self> {
        Ok(Self {
            bench,
            kernel: bench.module.kernel("counting_laps")?,
            tallies: DeviceBuffer::from_slice(&[[0; 2]; (GRID * THREADS) as usize])?,
        })
    }

    fn launch(&self, job: &Job, laps: u32) -> Result<()> {
        let Self {
            kernel, tallies, ..
        } = self;
        unsafe {
            launch!(*job, kernel<<<GRID, THREADS, 0>>>(tallies.as_device_ptr(), laps, ROUNDS, UNITS))
        }
    }

    /// What all launches so far should have reported.
    fn tally(&self) -> Result<u64> {
        let tallies = self.tallies.as_host_vec()?;
        Ok(tallies
            .iter()
            .map(|&[laps, _]| u64::from(laps) * UNITS)
            .sum())
    }

    /// Each job takes over the control block of the one before, whose count must stay as it was.
    fn check_random_stops(&self, launch: impl Fn(&Job) -> Result<()>) -> Result<()> {
        let window = Window::in_loops(200, 0..GRID.into(), THREADS);
        let mut counts = Vec::new();
        until_stopped(rounds(200, 60), |random| {
            let before = self.tally()?;
            let mut progress = None;
            let outcome = window.stop(&self.bench.stream, random, |job| {
                assert_eq!(progress.insert(job.progress()).get(), 0);
                launch(job)
            })?;
            let (progress, done) = (progress.expect("it was launched"), self.tally()? - before);
            assert_eq!(progress.get(), done);
            assert!(done == WHOLE || outcome != Outcome::Completed);
            counts.push((progress, done));
            Ok((1..WHOLE).contains(&done))
        })?;
        assert!(
            counts
                .iter()
                .all(|(progress, done)| progress.get() == *done)
        );
        Ok(())
    }
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn count_rises_while_the_kernel_runs_and_ends_exact() -> Result<()> {
    let bench = Bench::open()?;
    let laps = Laps::new(&bench)?;
    let job = Job::new(&bench.stream)?;
    let progress = job.progress();
    laps.launch(&job, u32::MAX)?;
    let (mut last, mut rises) = (0, 0);
    while rises < 50 {
        let now = progress.get();
        assert!(
            now >= last && now.is_multiple_of(UNITS),
            "{now} came after {last}"
        );
        rises += u32::from(now > last);
        last = now;
        std::thread::yield_now();
    }
    job.cancel();
    assert!(matches!(job.wait()?, Outcome::Cancelled(_)));
    assert!(last <= laps.tally()?);
    assert_eq!(progress.get(), laps.tally()?);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn each_stopped_job_has_its_own_exact_count() -> Result<()> {
    let bench = Bench::open()?;
    let laps = Laps::new(&bench)?;
    laps.check_random_stops(|job| laps.launch(job, LAPS))
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn each_replay_of_a_graph_has_its_own_exact_count() -> Result<()> {
    let bench = Bench::open()?;
    let laps = Laps::new(&bench)?;
    let graph = Graph::capture(&bench.stream, |job| laps.launch(job, LAPS))?;
    laps.check_random_stops(|job| unsafe { job.replay(&graph) })
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn count_adds_up_over_launches_and_is_exact_at_each_sync() -> Result<()> {
    let bench = Bench::open()?;
    let laps = Laps::new(&bench)?;
    complete(&bench.stream, |job| {
        for launches in 1..=3 {
            laps.launch(job, LAPS)?;
            job.sync()?;
            assert_eq!(job.progress().get(), launches * WHOLE);
        }
        Ok(())
    })
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn job_that_nobody_waited_for_leaves_no_count_to_the_next() -> Result<()> {
    let bench = Bench::open()?;
    let (laps, hold) = (Laps::new(&bench)?, bench.module.kernel("resume_hold")?);
    let dropped = Job::new(&bench.stream)?;
    let progress = dropped.progress();
    laps.launch(&dropped, u32::MAX)?;
    while progress.get() == 0 {
        std::thread::yield_now();
    }
    drop(dropped);
    assert_eq!(progress.get(), laps.tally()?);

    let silent = Job::<()>::new(&bench.stream)?;
    unsafe { launch!(silent, hold<<<1, 1, 0>>>())? };
    silent.cancel();
    silent.sync()?;
    assert_eq!(silent.progress().get(), 0);
    drop(silent);

    let next = Job::new(&bench.stream)?;
    laps.launch(&next, LAPS)?;
    assert_eq!(
        (next.sync()?, next.progress().get()),
        (Outcome::Completed, WHOLE)
    );
    Ok(())
}

/// The executor's control blocks outlive a fault, as a GPU's do not.
#[test]
#[cfg(not(feature = "gpu"))]
fn job_that_faulted_leaves_no_count_to_the_next() -> Result<()> {
    let bench = Bench::open()?;
    let laps = Laps::new(&bench)?;
    let doomed = bench.device.stream()?;
    let settings = cancel_host::cpu::Settings {
        step_limit: 50_000,
        ..Default::default()
    };
    doomed.configure(settings);
    assert!(crate::stops::run(&doomed, |job| laps.launch(job, u32::MAX)).is_err());
    assert!(laps.tally()? > 0);

    let next = Job::new(&bench.stream)?;
    laps.launch(&next, LAPS)?;
    assert_eq!(
        (next.sync()?, next.progress().get()),
        (Outcome::Completed, WHOLE)
    );
    Ok(())
}
