//! The CPU executor reports what would hang or corrupt a GPU, and its runs repeat.

use std::mem::MaybeUninit;
use std::sync::mpsc;
use std::time::Duration;

use cancel_device::portable::{address_space, atomic_add, atomic_cas, kernel, thread, warp};
use cancel_device::{abort, cancellable, finish, poll};
use cancel_host::cpu::{self, DeviceBuffer, Fault, Module, Settings, StopAt, Stream};
use cancel_host::{Cause, Error, Job, Outcome, Result, launch};
use cancel_tests::{Bench, Mailbox};

fn settings(change: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings::default();
    change(&mut settings);
    settings
}

/// Runs one of this file's kernels, which all take a few zeroed words.
fn run(stream: &Stream, kernel: &str, blocks: u32, threads: u32) -> Result<(Outcome, Vec<u32>)> {
    let kernel = Module::new().kernel(&format!("executor::{kernel}"))?;
    let words = DeviceBuffer::from_slice(&[0u32; 256])?;
    let job = Job::new(stream)?;
    unsafe { launch!(job, kernel<<<blocks, threads, 0>>>(words.as_device_ptr()))? };
    Ok((job.wait()?, words.as_host_vec()?))
}

fn run_with(
    settings: Settings,
    kernel: &str,
    blocks: u32,
    threads: u32,
) -> Result<(Outcome, Vec<u32>)> {
    let bench = Bench::open()?;
    bench.stream.configure(settings);
    run(&bench.stream, kernel, blocks, threads)
}

fn fault_of(kernel: &str, blocks: u32, threads: u32) -> Option<Error> {
    run_with(Settings::default(), kernel, blocks, threads).err()
}

#[cancellable]
#[kernel]
unsafe fn barrier_against_shuffle(_: *mut u32) {
    if thread::block_idx_x() == 2 && warp::lane_id() == 0 {
        unsafe { warp::warp_shuffle_idx(u32::MAX, 0u32, 0, 32) };
    }
    thread::sync_threads();
}

#[test]
fn threads_that_wait_at_different_meetings_are_a_deadlock() {
    assert_eq!(
        fault_of("barrier_against_shuffle", 3, 40),
        Some(Fault::Deadlock(2).into())
    );
}

#[cancellable]
#[kernel]
unsafe fn finishes_before_plain_barrier(passed: *mut u32) {
    fn plain_barrier() {
        thread::sync_threads();
    }
    if thread::index() == 50 {
        finish!();
    }
    plain_barrier();
    unsafe { atomic_add(passed.add(thread::block_idx_x() as usize), 1) };
}

#[test]
fn no_thread_passes_a_plain_functions_barrier_that_a_cut_thread_missed() -> Result<()> {
    let one_by_one = settings(|settings| settings.resident_blocks = 1);
    let (outcome, passed) = run_with(one_by_one, "finishes_before_plain_barrier", 2, 40)?;
    assert_eq!((outcome, &passed[..2]), (Outcome::Found(()), &[40, 0][..]));
    Ok(())
}

#[cancellable]
#[kernel]
unsafe fn waits_for_last_block(flag: *mut u32) {
    let is_last = thread::block_idx_x() + 1 == thread::grid_dim_x();
    while unsafe { atomic_add(flag, is_last.into()) } == 0 {}
}

#[test]
fn waiting_for_a_block_that_cannot_start_passes_the_step_limit() {
    let limited = settings(|settings| settings.step_limit = 20_000);
    let outcome =
        |blocks| run_with(limited, "waits_for_last_block", blocks, 2).map(|(outcome, _)| outcome);
    assert_eq!(outcome(4), Ok(Outcome::Completed));
    assert_eq!(outcome(5), Err(Fault::StepLimit.into()));
}

#[cancellable]
#[kernel]
unsafe fn polls_under_lock(lock: *mut u32) {
    #[no_poll]
    while unsafe { atomic_cas(lock, 0, 1) } != 0 {}
    poll!();
    unsafe { atomic_cas(lock, 1, 0) };
}

#[test]
fn a_sweep_reports_a_stop_that_leaves_a_thread_spinning() -> Result<()> {
    let _watchdog = Bench::open()?;
    let swept = cpu::sweep(Settings::default(), |stream| {
        run(stream, "polls_under_lock", 1, 2).map(drop)
    });
    assert_eq!(swept, Err(Fault::StepLimit.into()));
    Ok(())
}

#[cancellable]
#[kernel]
unsafe fn panics_before_barrier(_: *mut u32) {
    assert!(thread::index() != 7, "thread {} is unwell", thread::index());
    thread::sync_threads();
}

#[test]
fn a_panic_is_reported_with_its_message_and_ends_only_its_stream() -> Result<()> {
    let bench = Bench::open()?;
    let panic = Some(Fault::Panic("thread 7 is unwell".into()).into());
    assert_eq!(
        run(&bench.stream, "panics_before_barrier", 1, 40).err(),
        panic
    );
    assert_eq!(
        run(&bench.stream, "panics_before_barrier", 1, 4).err(),
        panic
    );
    assert_eq!(
        run(&Stream::new(), "panics_before_barrier", 1, 4)?.0,
        Outcome::Completed
    );
    Ok(())
}

#[cancellable]
#[kernel]
unsafe fn aborts_in_company(arrived: *mut u32) {
    unsafe { atomic_add(arrived, 1) };
    #[no_poll]
    while unsafe { atomic_add(arrived, 0) } < 2 {}
    abort!(9);
}

#[test]
fn an_abort_ends_the_jobs_launches_on_other_streams() -> Result<()> {
    let (bench, other) = (Bench::open()?, Stream::new());
    let kernel = bench.module.kernel("aborts_in_company")?;
    let arrived = DeviceBuffer::from_slice(&[0u32])?;
    let job = Job::<()>::new(&bench.stream)?;
    unsafe {
        launch!(job, kernel<<<1, 1, 0>>>(arrived.as_device_ptr()))?;
        launch!(job, kernel<<<1, 1, 0, other>>>(arrived.as_device_ptr()))?;
    }
    assert!(matches!(job.wait(), Err(Error::Aborted(failure)) if failure.code == 9));
    Ok(())
}

/// Writes down the order in which its threads get through their iterations.
#[cancellable(every = 1)]
#[kernel]
unsafe fn takes_turns(log: *mut u32) {
    for _ in 0..10 {
        unsafe { *log.add(1 + atomic_add(log, 1) as usize) = thread::index() };
    }
}

#[test]
fn a_run_with_an_injected_stop_repeats_under_its_seed() -> Result<()> {
    let stop_at = Some(StopAt {
        launch: 0,
        block: 1,
        thread: 2,
        poll: 5,
    });
    let bench = Bench::open()?;
    let run = |stream: &Stream, seed| {
        stream.configure(settings(|settings| {
            (settings.seed, settings.stop_at) = (seed, stop_at)
        }));
        run(stream, "takes_turns", 6, 4)
    };
    let first @ (outcome, log) = &run(&bench.stream, 1)?;
    assert!(matches!(outcome, Outcome::Cancelled(stop) if stop.cause == Cause::Injected));
    // It passed the entry's poll, and four heads of the loop.
    assert_eq!(log[1..].iter().filter(|&&thread| thread == 6).count(), 4);
    assert_ne!(&run(&bench.stream, 2)?, first);
    assert_eq!(&run(&bench.stream, 1)?, first);
    assert_eq!(&run(&Stream::new(), 1)?, first);
    Ok(())
}

#[test]
fn a_sweep_stops_once_at_each_poll() -> Result<()> {
    let mut cancelled = 0;
    let stops = cpu::sweep(Settings::default(), |stream| {
        cancelled += usize::from(run(stream, "takes_turns", 2, 3)?.0 != Outcome::Completed);
        Ok(())
    })?;
    assert_eq!([stops, cancelled], [2 * 3 * 11; 2]);
    Ok(())
}

/// All its blocks write their static before any reads it back.
#[cancellable]
#[kernel]
unsafe fn shares_within_block(words: *mut u32) {
    #[address_space(shared)]
    static mut NAME: MaybeUninit<usize> = MaybeUninit::uninit();
    let name = (&raw mut NAME).cast::<usize>();
    let own = words.wrapping_add(1 + thread::block_idx_x() as usize);
    unsafe {
        if thread::thread_idx_x() == 0 {
            *name = own.addr();
            atomic_add(words, 1);
        }
        while atomic_add(words, 0) < thread::grid_dim_x() {}
        thread::sync_threads();
        atomic_add(own, u32::from(*name == own.addr()));
    }
}

#[test]
fn each_resident_block_of_each_stream_has_its_own_shared_statics() {
    std::thread::scope(|scope| {
        for seed in 0..4 {
            scope.spawn(move || {
                let settings = settings(|settings| settings.seed = seed);
                let (_, words) = run_with(settings, "shares_within_block", 4, 40).unwrap();
                assert_eq!(words[..5], [4, 40, 40, 40, 40]);
            });
        }
    });
}

#[test]
fn shuffles_keep_to_their_group_of_lanes() -> Result<()> {
    let bench = Bench::open()?;
    let (sender, results) = mpsc::channel();
    bench.stream.launch_plain(1, 32, move || unsafe {
        let (lane, all) = (warp::lane_id(), u32::MAX);
        let wide = u64::from(lane) << 32 | u64::from(lane);
        let got = [
            warp::warp_shuffle_down(all, wide, 3, 8),
            warp::warp_shuffle_up(all, wide, 3, 8),
            warp::warp_shuffle_idx(all, wide, 9, 8),
            warp::warp_shuffle_xor(all, wide, 8, 8),
        ];
        sender
            .send((lane, got.map(|(wide, found)| (wide / 0x1_0000_0001, found))))
            .unwrap();
    })?;
    bench.stream.synchronize()?;
    let got = std::collections::BTreeMap::from_iter(results.try_iter());
    assert_eq!(got[&1], [(4, true), (1, false), (1, true), (1, false)]);
    assert_eq!(got[&14], [(14, false), (11, true), (9, true), (6, true)]);
    Ok(())
}

#[test]
fn trap_in_a_plain_launch_leaves_a_lent_stack_alone_until_it_is_given_back() -> Result<()> {
    let (stream, (sums, seen)) = (Stream::new(), mpsc::channel());
    stream.launch_plain(1, 1, move || {
        let numbers = [7u64; 512];
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(50));
                sums.send(std::hint::black_box(&numbers).iter().sum::<u64>())
            });
            cancel_device::portable::trap()
        });
    })?;
    assert_eq!(stream.synchronize(), Err(Fault::Trap.into()));
    assert_eq!(seen.try_recv(), Ok(7 * 512));
    Ok(())
}

fn wait_for_another_thread(words: *mut u32) {
    while unsafe { words.read_volatile() } == 0 {
        unsafe {
            words
                .add(1)
                .write_volatile(words.add(1).read_volatile().wrapping_add(1))
        };
    }
}

#[cancellable]
#[kernel]
unsafe fn spin_in_plain_function(words: *mut u32) {
    wait_for_another_thread(words);
}

#[test]
fn spin_wait_in_a_plain_function_is_an_error_and_then_touches_nothing() -> Result<()> {
    let (bench, words) = (Bench::open()?, Mailbox::new(2)?);
    bench
        .stream
        .configure(settings(|it| it.stall_limit = Duration::from_millis(100)));
    let (kernel, job) = (
        bench.module.kernel("spin_in_plain_function")?,
        Job::<()>::new(&bench.stream)?,
    );
    unsafe { launch!(job, kernel<<<1, 2, 0>>>(words.address()))? };
    assert_eq!(job.wait(), Err(Fault::Stalled.into()));
    let spins = words.get(1);
    std::thread::sleep(Duration::from_millis(20));
    assert_eq!(words.get(1), spins);
    // Other streams go on.
    assert_eq!(fault_of("barrier_against_shuffle", 1, 2), None);
    Ok(())
}
