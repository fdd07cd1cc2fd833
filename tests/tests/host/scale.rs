//! Very many jobs, at once and in turn.

use std::alloc::System;
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use cancel_host::{CancellationToken, Cause, Job, Outcome, launch};
use cancel_tests::kernels::host::NOBODY;
use cancel_tests::{Bench, isolated, rounds, spin_for};
use rig::{DeviceBuffer, Stream, sized};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

use crate::common::*;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn ten_thousand_live_jobs_never_wait_for_another_jobs_kernel() -> Result<()> {
    const JOBS: u32 = 10_000;
    let bench = Bench::open()?;
    let iterate = bench.module.kernel("host_iterate")?;
    let counts = DeviceBuffer::from_slice(&[0u32; JOBS as usize])?;
    let (stream, token) = (bench.device.stream()?, CancellationToken::new());
    let endless = Job::<()>::new(&bench.stream)?;
    Spinner::new(&bench.module)?.start(&endless)?;
    // Whatever waits for its kernel goes on at this deadline, and is found out.
    let endless = endless.timeout(Duration::from_secs(sized(5, 300)));
    let start = Instant::now();
    let has_not_waited = |what: &str, jobs: u32| {
        assert!(
            runs_undisturbed(&endless),
            "{what} {jobs} jobs waited for the kernel, or took {:?}",
            start.elapsed()
        );
    };
    let create = |stream| -> Result<Vec<_>, _> {
        let new = |_| {
            Job::<u32>::new(stream)
                .map(|job| job.cancel_on(&token).timeout(Duration::from_secs(3600)))
        };
        (0..JOBS).map(new).collect()
    };

    let idle = create(&bench.stream)?;
    has_not_waited("creating", JOBS);
    drop(idle);
    has_not_waited("dropping", JOBS);

    let jobs = create(&stream)?;
    for (number, job) in (0u32..).zip(&jobs) {
        unsafe { launch!(job, iterate<<<1, 1, 0>>>(number, number, counts.as_device_ptr()))? };
        has_not_waited("launching", number + 1);
    }
    for (number, job) in (0..).zip(&jobs) {
        assert_eq!(job.sync()?, Outcome::Found(number));
    }
    drop(jobs);
    has_not_waited("syncing and dropping", JOBS);
    println!("{JOBS} jobs took {:?}", start.elapsed());
    Ok(())
}

/// One host thread's part of the soak.
struct Soaker<'m> {
    stream: Stream,
    worker: Worker<'m>,
    random: fastrand::Rng,
    /// How many rounds completed, found, failed and were cancelled.
    tally: [u32; 4],
}

impl Soaker<'_> {
    fn round(&mut self, tag: u32) -> Result<()> {
        let random = &mut self.random;
        let cancel = match random.u8(..16) {
            0..4 => None,
            4 => Some(Cause::Timeout),
            5..10 => Some(Cause::Token),
            _ => Some(Cause::Requested),
        };
        let mut somebody = || match random.u8(..4) {
            0 => random.u32(..Worker::THREADS),
            _ => NOBODY,
        };
        let (finisher, failer) = (somebody(), somebody());
        let is_endless = cancel.is_some() && random.u8(..4) == 0;
        let task = Task {
            work: if is_endless {
                ENDLESS
            } else {
                random.u32(..sized(3000, 300))
            },
            finisher,
            failer: if failer == finisher { NOBODY } else { failer },
            tag,
        };
        let delay = Duration::from_micros(random.u64(..30));

        let token = CancellationToken::new();
        let mut job = Job::new(&self.stream)?.cancel_on(&token);
        if cancel == Some(Cause::Timeout) {
            job = job.timeout(delay);
        }
        self.worker.queue(&job, task)?;
        spin_for(delay);
        match cancel {
            Some(Cause::Token) => token.cancel(),
            Some(Cause::Requested) => job.cancel(),
            _ => {}
        }
        let outcome = if random.u8(..64) == 0 {
            job.wait_asleep()
        } else {
            job.wait()
        };
        // Too late for this job, and not to reach any other.
        token.cancel();
        self.tally[match outcome {
            Ok(Outcome::Completed) => 0,
            Ok(Outcome::Found(_)) => 1,
            Err(_) => 2,
            Ok(Outcome::Cancelled(_)) => 3,
        }] += 1;
        self.worker.check(task, cancel, outcome);
        Ok(())
    }
}

fn soak(soakers: &mut [Soaker], tags: Range<u32>) {
    thread::scope(|scope| {
        for soaker in soakers {
            scope.spawn(|| tags.clone().try_for_each(|tag| soaker.round(tag)).unwrap());
        }
    });
}

/// The bytes in use on the heap, which holds the pinned records too, in the whole process, and on
/// the device.
fn memory() -> Result<[usize; 3]> {
    let heap = HEAP.stats();
    let status = std::fs::read_to_string("/proc/self/status")?;
    let resident = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
    let resident: usize = resident.context("no resident size")?.trim().parse()?;
    #[cfg(feature = "gpu")]
    let device = cust::memory::mem_get_info().map(|(free, total)| total - free)?;
    #[cfg(not(feature = "gpu"))]
    let device = 0;
    Ok([
        heap.bytes_allocated - heap.bytes_deallocated,
        resident << 10,
        device,
    ])
}

#[cfg(target_os = "linux")]
#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn soak_from_8_threads_gives_true_outcomes_in_flat_memory() -> Result<()> {
    const THREADS: u32 = 8;
    /// Each is less than a leak of 20 bytes a round, or the pool's next chunk, would add.
    const SLACK: [usize; 3] = [256 << 10, 16 << 20, 2 << 20];
    isolated(&[], || {
        let bench = Bench::open()?;
        let soaker = |seed: u32| {
            Ok(Soaker {
                stream: bench.device.stream()?,
                worker: Worker::new(&bench.module)?,
                random: fastrand::Rng::with_seed(seed.into()),
                tally: [0; 4],
            })
        };
        let mut soakers: Vec<_> = (0..THREADS).map(soaker).collect::<Result<_>>()?;
        let end = 1 + rounds(1_000_000, 4000).div_ceil(THREADS);
        let (warm, start) = (1 + end / 10, Instant::now());
        soak(&mut soakers, 1..warm);
        let before = memory()?;
        println!("a tenth took {:?}", start.elapsed());
        soak(&mut soakers, warm..end);
        let after = memory()?;
        let tally =
            [0, 1, 2, 3].map(|kind| soakers.iter().map(|soaker| soaker.tally[kind]).sum::<u32>());
        println!(
            "completed, found, failed, cancelled: {tally:?} in {:?}",
            start.elapsed()
        );
        println!("heap, resident and device bytes: {before:?}, then {after:?}");
        assert!((0..3).all(|kind| after[kind] < before[kind] + SLACK[kind]));
        assert!(end < 100 || !tally.contains(&0));
        Ok(())
    })
}
