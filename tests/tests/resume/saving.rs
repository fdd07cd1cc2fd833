//! `#[on_cut]` saves a best-so-far value. The persistent kernels are in `resuming`.

use cancel_host::{Job, Outcome, Result, launch};
use cancel_tests::kernels::resume::mix;
use cancel_tests::{Bench, rounds};
use rig::DeviceBuffer;

use crate::stops::{Window, until_stopped, zeros};
use crate::work::THREADS;

const GRID: u32 = 2;
const LEN: u32 = rig::sized(20_000, 8);
/// What a thread that never started leaves.
const UNSAVED: [u32; 2] = [u32::MAX; 2];

/// The greatest of the first `len` values of a thread's sequence.
fn best(thread: u32, len: u32) -> u32 {
    let values = std::iter::successors(Some(mix(thread)), |&x| Some(mix(x)));
    values.take(len as usize).max().unwrap_or(0)
}

/// Checks all that one launch saved, and tells whether a thread saved from the middle of its loop.
fn saves_the_truth(
    bench: &Bench,
    with_barrier: bool,
    run: impl FnOnce(&dyn Fn(&Job) -> Result<()>) -> Result<Outcome>,
) -> Result<bool> {
    let module = &bench.module;
    let saved = DeviceBuffer::from_slice(&[UNSAVED; (GRID * THREADS) as usize])?;
    let of_block = zeros(GRID)?;
    let outcome = run(&|job| match with_barrier {
        false => unsafe {
            launch!(*job, module.saving_best<<<GRID, THREADS, 0>>>(saved.as_device_ptr(), LEN))
        },
        true => unsafe {
            launch!(*job, module.saving_best_of_block<<<GRID, THREADS, 0>>>(saved.as_device_ptr(), LEN, of_block.as_device_ptr()))
        },
    })?;

    let len = |thread| LEN / (1 + u32::from(with_barrier) * (thread % 2));
    let saved = saved.as_host_vec()?;
    let mut midway = false;
    for (thread, &[seen, value]) in (0..).zip(&saved) {
        assert!(seen == len(thread) || outcome != Outcome::Completed);
        if [seen, value] == UNSAVED {
            let first_of_warp = thread - thread % THREADS % 32;
            assert_eq!(
                saved[first_of_warp as usize], UNSAVED,
                "thread {thread} started, and saved nothing"
            );
        } else {
            assert_eq!(value, best(thread, seen), "thread {thread}, after {seen}");
            midway |= (1..len(thread)).contains(&seen);
        }
    }
    for (block, value) in (0..).zip(of_block.as_host_vec()?) {
        if value != 0 || with_barrier && outcome == Outcome::Completed {
            let threads = block * THREADS..(block + 1) * THREADS;
            assert_eq!(
                Some(value),
                threads.map(|thread| best(thread, len(thread))).max()
            );
        }
    }
    Ok(midway)
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn cut_loop_saves_its_best_so_far() -> Result<()> {
    let bench = Bench::open()?;
    let window = Window::in_loops(150, 0..GRID.into(), THREADS);
    for with_barrier in [false, true] {
        until_stopped(rounds(100, 100), |random| {
            saves_the_truth(&bench, with_barrier, |launch| {
                window.stop(&bench.stream, random, launch)
            })
        })?;
    }
    Ok(())
}

#[test]
#[cfg(not(feature = "gpu"))]
fn loop_saves_its_best_so_far_at_any_poll() -> Result<()> {
    let bench = Bench::open()?;
    for with_barrier in [false, true] {
        let mut midway = false;
        crate::stops::sweep(|stream| {
            midway |= saves_the_truth(&bench, with_barrier, |launch| {
                crate::stops::run(stream, launch)
            })?;
            Ok(())
        })?;
        assert!(midway);
    }
    Ok(())
}
