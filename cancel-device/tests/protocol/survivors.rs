//! A thread that comes to a meeting learns of any that was cut on its way there.

use cancel_device::portable::{kernel, thread};
use cancel_device::{cancellable, finish, meet, poll};

use crate::job::{Kernel, explore};
use crate::machine::Fate::{Cut, Returned};

/// In block 0, the first thread polls on its way to the meeting. Any other block stops the job.
macro_rules! meeting {
    ($name:ident, $who:ident $(, $option:ident)?) => {
        #[cancellable($($option)?)]
        #[kernel]
        unsafe fn $name() {
            if thread::block_idx_x() != 0 {
                finish!();
            }
            if thread::thread_idx_x() == 0 {
                poll!();
            }
            meet!($who);
        }
    };
}

meeting!(block_meets, block);
meeting!(warp_meets, warp);
meeting!(block_meets_by_block, block, block);
meeting!(warp_meets_by_block, warp, block);

/// The polling thread finds the host's signal.
fn both_pass_or_both_leave(kernel: Kernel, threads: &'static [u32]) {
    // Lanes of one warp meet at the entry too, which multiplies the schedules.
    let preemptions = if kernel.starts_with("warp") { 1 } else { 2 };
    let seen = explore(preemptions, move |job| {
        let running = job.launch(kernel, &[threads]);
        job.cancel();
        running.wait()
    });
    assert_eq!(seen, [vec![Returned; 2], vec![Cut; 2]].into());
}

#[test]
fn no_thread_of_a_whole_block_passes_a_barrier_alone() {
    both_pass_or_both_leave("block_meets", &[0, 1]);
}

#[test]
fn no_thread_passes_a_barrier_alone_after_early_returns() {
    both_pass_or_both_leave("block_meets", &[0, 32]);
}

#[test]
fn no_thread_passes_a_barrier_alone_under_the_block_option() {
    both_pass_or_both_leave("block_meets_by_block", &[0, 32]);
}

#[test]
fn no_lane_passes_a_collective_alone() {
    both_pass_or_both_leave("warp_meets", &[0, 1]);
}

#[test]
fn no_lane_passes_a_collective_alone_under_the_block_option() {
    both_pass_or_both_leave("warp_meets_by_block", &[0, 1]);
}

/// The stop is not in this block's cache until the cut thread puts it there.
#[test]
fn no_thread_passes_alone_when_another_block_stops_the_job() {
    for kernel in ["block_meets", "warp_meets"] {
        let seen = explore(1, move |job| {
            job.launch(kernel, &[&[0, 1], &[0]]).wait()[..2].to_vec()
        });
        assert_eq!(seen, [vec![Returned; 2], vec![Cut; 2]].into());
    }
}
