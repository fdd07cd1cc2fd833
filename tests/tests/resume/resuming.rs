//! A launch that is stopped and resumed again and again writes what an uninterrupted one does.

use cancel_host::{Job, Outcome, Result};
use cancel_tests::{Bench, rounds};
use fastrand::Rng;

use crate::stops::Window;
use crate::work::{Plan, THREADS};

const GRID: u32 = rig::sized(200_000, 250);

fn persistent(kernel: &'static str) -> Plan {
    Plan {
        kernel,
        grid: rig::sized(24, 3),
        rounds: rig::sized(400, 2),
        laps: Some(rig::sized(5000, 600)),
    }
}

/// One launch is sized to outlast the stops. If it does not, another takes the rest of them.
fn survives_100_stops(plan: Plan, polls_in_loops: bool) -> Result<()> {
    let bench = Bench::open()?;
    let expected = plan.uninterrupted(&bench)?;
    let mut random = Rng::with_seed(5);
    let (mut stops_left, mut stops_after_work) = (rounds(100, 100), 0);
    while stops_left > 0 {
        let work = plan.start(&bench)?;
        let (mut done, mut next) = (0, Some(0));
        while let Some(first) = next.filter(|_| stops_left > 0) {
            let blocks = first..(first + 8).min(plan.grid.into());
            let window = match polls_in_loops {
                true => Window::in_loops(250, blocks, THREADS),
                false => Window::at_entries(250, blocks),
            };
            let outcome = window.stop(&bench.stream, &mut random, |job| work.launch(job))?;
            let before = done;
            (done, next) = work.standing()?;
            assert!(done >= before, "finished work was forgotten");
            match outcome {
                Outcome::Completed => assert_eq!(next, None),
                // A persistent block with nothing left to do can still be stopped at its entry.
                _ => assert!(next.is_some() || plan.laps.is_some()),
            }
            stops_left -= u32::from(next.is_some());
            stops_after_work += u32::from(next.is_some() && done > before);
        }
        work.finish_as(&expected)?;
    }
    assert!(stops_after_work > 0, "no stop fell in the middle");
    Ok(())
}

/// A grid of three blocks, stopped at each poll in turn and then resumed.
#[cfg(not(feature = "gpu"))]
fn survives_any_stop(plan: Plan) -> Result<()> {
    let plan = Plan {
        grid: 3,
        rounds: 4,
        laps: plan.laps.and(Some(4)),
        ..plan
    };
    let bench = Bench::open()?;
    let expected = plan.uninterrupted(&bench)?;
    crate::stops::sweep(|stream| {
        let work = plan.start(&bench)?;
        let outcome = crate::stops::run(stream, |job| work.launch(job))?;
        assert_eq!(outcome == Outcome::Completed, work.standing()?.1.is_none());
        work.finish_as(&expected)
    })?;
    Ok(())
}

macro_rules! modes {
    ($($mode:ident: $plan:expr, polls_in_loops = $polls_in_loops:literal;)*) => {$(
        mod $mode {
            use super::*;

            #[test]
            #[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
            fn gives_the_same_bytes_after_100_random_stops() -> Result<()> {
                survives_100_stops($plan, $polls_in_loops)
            }

            #[test]
            #[cfg(not(feature = "gpu"))]
            fn gives_the_same_bytes_after_a_stop_at_any_poll() -> Result<()> {
                survives_any_stop($plan)
            }
        }
    )*};
}

modes! {
    repeatable: Plan::blockwise("resume_fill", GRID), polls_in_loops = true;
    repeatable_with_barriers: Plan::blockwise("resume_fill_together", GRID), polls_in_loops = true;
    between_blocks: Plan::blockwise("resume_increment", GRID), polls_in_loops = false;
    between_blocks_with_barriers: Plan::blockwise("resume_increment_together", GRID), polls_in_loops = false;
    persistent_loop: persistent("saving_walk"), polls_in_loops = true;
    persistent_loop_with_barriers: persistent("saving_walk_together"), polls_in_loops = true;
    persistent_loop_with_early_returns: persistent("saving_walk_with_helper"), polls_in_loops = true;
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn resuming_a_complete_launch_runs_no_block() -> Result<()> {
    let bench = Bench::open()?;
    let plan = Plan::blockwise("resume_increment", 9);
    let expected = plan.uninterrupted(&bench)?;
    let work = plan.start(&bench)?;
    work.finish_as(&expected)?;
    work.finish_as(&expected)
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn launch_that_a_cancel_kept_from_running_can_be_resumed() -> Result<()> {
    let bench = Bench::open()?;
    let plan = Plan::blockwise("resume_increment", 9);
    let expected = plan.uninterrupted(&bench)?;
    let work = plan.start(&bench)?;
    let job = Job::new(&bench.stream)?;
    job.cancel();
    work.launch(&job)?;
    assert!(matches!(job.wait()?, Outcome::Cancelled(_)));
    assert_eq!(work.report()?.to_string(), "did not run: 0..9");
    work.finish_as(&expected)
}
