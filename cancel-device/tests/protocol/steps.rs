//! A launch that stops only between launches.

use cancel_device::cancellable;
use cancel_device::portable::kernel;

use crate::job::explore;
use crate::machine::Fate::Returned;

#[cancellable(stop = between_launches)]
#[kernel]
unsafe fn step() {}

/// Launches steps of so many blocks, with a cancel during the first. Returns how many ran.
fn steps_that_ran(job: &crate::job::Job, steps: &[usize]) -> u32 {
    let mut ran = 0;
    for (number, &blocks) in (1..).zip(steps) {
        let running = job.launch_step(number, "step", &vec![&[0][..]; blocks]);
        if number == 1 {
            job.cancel();
        }
        let fates = running.wait();
        assert!(
            fates.iter().all(|&fate| fate == fates[0]),
            "step {number} ran in part"
        );
        if fates[0] == Returned {
            assert_eq!(ran + 1, number, "it ran after one that did not");
            ran = number;
        }
        let status = job.status();
        assert_eq!((status.steps, status.cut != 0), (ran, ran < number));
    }
    ran
}

#[test]
fn a_step_runs_in_all_its_blocks_or_in_none() {
    assert_eq!(explore(3, |job| steps_that_ran(job, &[2])), [0, 1].into());
}

#[test]
fn the_step_after_a_cancel_does_not_run() {
    assert_eq!(
        explore(2, |job| steps_that_ran(job, &[2, 1])),
        [0, 1].into()
    );
}
