//! A cancel against the end of a launch.

use cancel_device::portable::kernel;
use cancel_device::{cancellable, poll};

use crate::job::explore;
use crate::machine::Fate::{Cut, Returned};

#[cancellable]
#[kernel]
unsafe fn polls_once() {
    poll!();
}

#[cancellable]
#[kernel]
unsafe fn never_polls() {}

#[test]
fn the_host_learns_of_a_cut_if_and_only_if_there_was_one() {
    let seen = explore(3, |job| {
        let running = job.launch("polls_once", &[&[0], &[0]]);
        job.cancel();
        let fates = running.wait();
        assert_eq!(job.status().cut != 0, fates.contains(&Cut));
        fates
    });
    assert_eq!(seen.len(), 4, "either thread may be cut or not: {seen:?}");
}

#[test]
fn a_ring_cuts_no_thread_without_the_host_learning_of_it() {
    let seen = explore(2, |job| {
        let running = job.launch("polls_once", &[&[0], &[0]]);
        job.ring();
        (running.wait().contains(&Cut), job.status().cut != 0)
    });
    assert_eq!(seen, [(false, false), (true, true)].into());
}

#[test]
fn a_launch_long_after_a_cancel_does_not_run_whether_or_not_a_thread_was_cut() {
    let seen = explore(2, |job| {
        let running = job.launch("polls_once", &[&[0]]);
        job.cancel();
        [
            running.wait(),
            job.launch_step(2, "never_polls", &[&[0], &[0]]).wait(),
        ]
        .concat()
    });
    assert_eq!(seen, [vec![Returned, Cut, Cut], vec![Cut; 3]].into());
}

#[test]
fn a_launch_right_after_a_cut_does_not_run() {
    let seen = explore(2, |job| {
        let running = job.launch("polls_once", &[&[0]]);
        job.cancel();
        (
            running.wait(),
            job.launch("never_polls", &[&[0], &[0]]).wait(),
        )
    });
    assert!(seen.contains(&(vec![Cut], vec![Cut; 2])));
    assert!(
        seen.iter()
            .all(|(first, second)| first[0] == Returned || !second.contains(&Returned))
    );
}

macro_rules! endless {
    ($name:ident $(, $option:ident)?) => {
        #[cancellable($($option)?)]
        #[kernel]
        unsafe fn $name() {
            loop {
                poll!();
            }
        }
    };
}

endless!(endless);
endless!(endless_by_block, block);

/// loom fails a model in which a thread goes on for ever.
#[test]
fn a_cancel_reaches_every_thread_whichever_relays_it() {
    for kernel in ["endless", "endless_by_block"] {
        let seen = explore(2, move |job| {
            job.cancel();
            (job.launch(kernel, &[&[0, 32]]).wait(), job.status().cut)
        });
        assert_eq!(seen, [(vec![Cut; 2], 1)].into());
    }
}
