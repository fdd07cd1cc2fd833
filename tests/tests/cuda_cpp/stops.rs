//! Stops at random moments and at chosen polls, and the options.

use std::time::{Duration, Instant};

use anyhow::Result;
use cancel_host::{
    Blocks, Cause, Job, Options, Outcome, StopAt, StopBetween, launch, sweep, sweep_ptx,
};
use cancel_tests::cuda::COUNT;
use cancel_tests::{rounds, spin_for};

use crate::Rig;

const KERNELS: [&str; 5] = ["reduce", "scan", "matmul", "across_grid", "recursive"];

#[test]
#[ignore = "needs a GPU"]
fn each_kernel_gives_the_plain_output_and_a_cancel_makes_nothing_up() -> Result<()> {
    let (rig, mut random) = (Rig::new(8, 64)?, fastrand::Rng::with_seed(2));
    for name in KERNELS {
        println!("{name}");
        let (kernel, expected) = (rig.kernel(name, Options::default())?, rig.expected(name)?);
        let (mut whole_time, mut partial) = (Duration::ZERO, 0);
        // Unstopped runs come in between, since a cut must leave nothing behind for the next.
        for round in 0..rounds(1000, 0).max(20) {
            let job = Job::new(&rig.stream)?;
            unsafe { rig.call(&job, &kernel).launch()? };
            let (start, is_stopped) = (Instant::now(), round % 8 != 0);
            if is_stopped {
                spin_for(whole_time.mul_f32(random.f32()));
                job.cancel();
            }
            let outcome = job.wait()?;
            if !is_stopped {
                whole_time = start.elapsed();
                assert_eq!(outcome, Outcome::Completed);
            }
            partial += u32::from(rig.check(outcome, &expected));
        }
        assert!(partial > 0, "{name} was never cut midway");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn stop_at_any_poll_of_a_thread_makes_nothing_up() -> Result<()> {
    let rig = Rig::new(2, 2)?;
    for name in KERNELS {
        let kernel = rig.kernel_of(&sweep_ptx(&rig.marked(name, Options::default())?)?, name)?;
        let (expected, mut cancelled) = (rig.expected(name)?, 0);
        let starts = [(0, 5), (1, 200)].map(|(block, thread)| StopAt {
            block,
            thread,
            ..StopAt::default()
        });
        let stops = sweep(&rig.stream, starts, |job| {
            unsafe { rig.call(&job, &kernel).launch()? };
            let outcome = job.wait()?;
            cancelled += usize::from(
                matches!(outcome, Outcome::Cancelled(stop) if stop.cause == Cause::Injected),
            );
            rig.check(outcome, &expected);
            Ok(())
        })?;
        assert!(
            stops >= 2 && stops == cancelled,
            "{name}: {stops} and {cancelled}"
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn sweep_stops_a_loop_after_each_iteration_in_the_chosen_launch() -> Result<()> {
    let rig = Rig::new(1, 1)?;
    let marked = rig.marked(COUNT, Options::default())?;
    let (count, mut counts) = (rig.kernel_of(&sweep_ptx(&marked)?, COUNT)?, Vec::new());
    let (counter, second) = (
        rig.addresses()[1],
        StopAt {
            launch: 1,
            ..StopAt::default()
        },
    );
    let stops = sweep(&rig.stream, [second], |job: Job| {
        unsafe { launch!(job, count<<<1, 1, 0>>>(counter + 8, 40u64))? };
        unsafe { launch!(job, count<<<1, 1, 0>>>(counter, 40u64))? };
        job.wait()?;
        let words = rig.take_output().unwrap();
        assert_eq!(words[2], 40);
        counts.push(words[0]);
        Ok(())
    })?;
    // The compiler may have unrolled it.
    assert!(
        stops >= 9 && counts.is_sorted_by(|a, b| a < b) && counts[stops] == 40,
        "{counts:?}"
    );

    let (unswept, job) = (
        rig.kernel_of(&marked, COUNT)?,
        Job::<()>::new(&rig.stream)?.stop_at(second),
    );
    let error = unsafe { launch!(job, unswept<<<1, 1, 0>>>(counter, 40u64)) }.unwrap_err();
    assert!(error.to_string().contains("sweep_ptx"));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn stopped_launch_is_resumed_under_either_option() -> Result<()> {
    let rig = Rig::new(20_000, 2)?;
    let expected = rig.expected("reduce")?;
    for options in [
        Options {
            repeatable: true,
            ..Options::default()
        },
        Options {
            stop: StopBetween::Blocks,
            ..Options::default()
        },
    ] {
        let kernel = rig.kernel("reduce", options)?;
        let (blocks, mut jobs) = (Blocks::new(&kernel, rig.blocks)?, 0);
        while !blocks.report()?.is_complete() {
            let job = Job::new(&rig.stream)?;
            unsafe { rig.call(&job, &kernel).blocks(&blocks).launch()? };
            jobs += 1;
            job.timeout(Duration::from_micros(50 * jobs)).wait()?;
        }
        assert!(jobs > 1);
        rig.check(Outcome::Completed, &expected);
    }
    Ok(())
}
