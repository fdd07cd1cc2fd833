//! `finish!` and `fail!` against each other.

use cancel_device::portable::{kernel, thread};
use cancel_device::{cancellable, fail, finish};

use crate::job::explore;
use crate::machine::outlast_first_thread;

#[cancellable(result = [u32; 2])]
#[kernel]
unsafe fn two_finish_and_one_fails() {
    match thread::block_idx_x() {
        2 => fail!(102),
        block => finish!([block, !block]),
    }
}

#[test]
fn one_finish_wins_whole_and_a_failure_is_kept_beside_it() {
    let seen = explore(1, |job| {
        job.launch("two_finish_and_one_fails", &[&[0], &[0], &[0]])
            .wait();
        assert_eq!(job.status().cut, 1);
        job.verdicts()
    });
    let (found, failure) = ([None, Some([0, !0]), Some([1, !1])], [None, Some([102, 2])]);
    let all = found
        .into_iter()
        .flat_map(|found| failure.map(|failure| (found, failure)));
    // A block that starts late has no verdict, but some block is first.
    assert_eq!(seen, all.skip(1).collect());
}

#[cancellable]
#[kernel]
unsafe fn all_fail() {
    fail!(100 + thread::block_idx_x());
}

#[test]
fn one_failure_wins_whole() {
    let seen = explore(4, |job| {
        job.launch("all_fail", &[&[0], &[0]]).wait();
        job.verdicts()
    });
    assert_eq!(
        seen,
        [(None, Some([100, 0])), (None, Some([101, 1]))].into()
    );
}

#[cancellable(result = [u32; 2])]
#[kernel]
unsafe fn finish_in_turn() {
    if thread::thread_idx_x() != 0 {
        outlast_first_thread();
    }
    finish!([thread::thread_idx_x(); 2]);
}

#[test]
fn the_first_finish_wins_even_if_the_second_has_not_seen_it() {
    let seen = explore(4, |job| {
        job.launch("finish_in_turn", &[&[0, 32]]).wait();
        job.verdicts()
    });
    assert_eq!(seen, [(Some([0, 0]), None)].into());
}
