//! An outcome is true, whatever races with it.

use std::time::Duration;

use anyhow::Result;
use cancel_device::Pod;
use cancel_host::{Cause, Job, Outcome, launch};
use cancel_tests::kernels::host::signed;
use cancel_tests::{Bench, rounds, spin_for};
use rig::{DeviceBuffer, sized};

use crate::common::*;

/// Launches `task` again and again, with more or less work, and cancels it at a random moment.
fn race_a_cancel(task: Task) -> Result<()> {
    let bench = Bench::open()?;
    let worker = Worker::new(&bench.module)?;
    let mut random = fastrand::Rng::with_seed(1);
    for tag in 1..=rounds(5000, 300) {
        let task = Task {
            work: random.u32(..sized(4000, 400)),
            tag,
            ..task
        };
        let job = Job::new(&bench.stream)?;
        worker.queue(&job, task)?;
        spin_for(Duration::from_micros(random.u64(..sized(40, 200))));
        job.cancel();
        worker.check(task, Some(Cause::Requested), job.wait());
    }
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn cancel_racing_completion_gives_the_true_outcome() -> Result<()> {
    race_a_cancel(Task::completes(0))
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn found_value_outranks_a_racing_cancel() -> Result<()> {
    race_a_cancel(Task::finishes(0))
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn failure_outranks_a_racing_cancel() -> Result<()> {
    race_a_cancel(Task::fails(0))
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn failure_outranks_a_racing_finish_and_cancel() -> Result<()> {
    race_a_cancel(Task {
        failer: Worker::THREADS - 1,
        ..Task::finishes(0)
    })
}

fn all_finish_at_once<const WORDS: usize>(
    name: &str,
    rounds: u32,
    blocks: u32,
    block: u32,
) -> Result<()>
where
    [u32; WORDS]: Pod,
{
    let bench = Bench::open()?;
    let kernel = bench.module.kernel(name)?;
    for salt in 0..rounds {
        #[cfg(not(feature = "gpu"))]
        {
            let settings = cancel_host::cpu::Settings {
                seed: salt.into(),
                ..Default::default()
            };
            bench.stream.configure(settings);
        }
        let job = Job::<[u32; WORDS]>::new(&bench.stream)?;
        unsafe { launch!(job, kernel<<<blocks, block, 0>>>(salt))? };
        let Outcome::Found(value) = job.wait()? else {
            panic!("nothing was found in round {salt}");
        };
        assert!(value[0] < blocks * block);
        assert_eq!(value, signed(value[0], salt));
    }
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn all_threads_finishing_at_once_give_one_whole_64_byte_value() -> Result<()> {
    all_finish_at_once::<16>(
        "host_all_finish",
        rounds(5000, 100),
        sized(1000, 6),
        sized(256, 8),
    )
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn result_of_4_kib_arrives_whole() -> Result<()> {
    all_finish_at_once::<1024>("host_all_finish_large", rounds(50, 10), 4, sized(64, 4))
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn result_of_4_kib_that_races_a_cancel_is_whole_or_absent() -> Result<()> {
    let bench = Bench::open()?;
    let kernel = bench.module.kernel("host_finish_large_after")?;
    let values = [1, 2].map(|salt| signed::<1024>(salt, salt));
    let (sources, state) = (
        DeviceBuffer::from_slice(values.as_flattened())?,
        DeviceBuffer::from_slice(&[0u32])?,
    );
    let (mut random, mut found) = (fastrand::Rng::with_seed(1), 0);
    for round in 0..rounds(5000, 300) as usize {
        let job =
            Job::<[u32; 1024]>::new(&bench.stream)?.poll_interval(Duration::from_micros(1))?;
        let (work, source) = (
            random.u32(..sized(2000, 200)),
            sources.as_device_ptr().wrapping_add(round % 2 * 1024),
        );
        unsafe { launch!(job, kernel<<<1, 1, 0>>>(work, source, state.as_device_ptr()))? };
        spin_for(Duration::from_micros(random.u64(..sized(60, 600))));
        job.cancel();
        match job.wait()? {
            Outcome::Found(value) => {
                assert_eq!(value, values[round % 2]);
                found += 1;
            }
            outcome => assert_eq!(cause(Ok(outcome)), Cause::Requested),
        }
    }
    assert!(found > 0);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn lane_reaches_its_finish_though_the_rest_of_its_warp_loops_for_ever() -> Result<()> {
    let Bench { stream, module, .. } = &Bench::open()?;
    let job = Job::<u32>::new(stream)?;
    unsafe { launch!(job, module.host_lone_finder<<<sized(64, 1), 32, 0>>>(4001u32, 32u32))? };
    assert_eq!(job.wait()?, Outcome::Found(4001));
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn bare_finish_is_found() -> Result<()> {
    let Bench { stream, module, .. } = &Bench::open()?;
    let job = Job::new(stream)?;
    unsafe { launch!(job, module.host_bare_finish<<<2, 2, 0>>>())? };
    assert_eq!(job.wait()?, Outcome::Found(()));
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn job_without_a_launch_is_completed() -> Result<()> {
    let bench = Bench::open()?;
    assert_eq!(Job::<()>::new(&bench.stream)?.wait()?, Outcome::Completed);
    Ok(())
}
