//! Very many jobs, at once and in turn.

use std::alloc::System;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use cancel_host::{Blocks, CancellationToken, Job, Outcome, Race, launch};
use cancel_tests::{Bench, eventually, isolated, rounds};
use rig::{DeviceBuffer, sized};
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
    // A call that wrongly waits for this kernel returns at the deadline, and fails the check below.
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

/// The bytes in use on the heap, which holds the pinned records too, in the whole process, and on
/// the device.
#[cfg(target_os = "linux")]
pub fn memory() -> Result<[usize; 3]> {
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
fn memory_returns_after_a_peak_of_jobs_and_ledgers() -> Result<()> {
    isolated(&[], || {
        let bench = Bench::open()?;
        let (worker, visit) = (
            Worker::new(&bench.module)?,
            bench.module.kernel("host_visit")?,
        );
        assert_usable(&bench)?;
        let before = memory()?;
        let count = rounds(100_000, 20_000);
        let jobs = (1..=count).map(|tag| {
            let job = Job::new(&bench.stream)?;
            worker.queue(&job, Task::completes(tag)).map(|()| job)
        });
        let jobs = jobs.collect::<Result<Vec<_>, _>>()?;
        let peak = memory()?;
        let ledgers = (0..64)
            .map(|number| Blocks::new(&visit, 4_000_000 + number))
            .collect::<Result<Vec<_>, _>>()?;
        for job in jobs {
            assert_eq!(job.wait()?, Outcome::Completed);
        }
        drop(ledgers);
        println!(
            "heap, resident and device bytes: {before:?}, then {peak:?}, then {:?}",
            memory()?
        );
        assert!(peak[0] < before[0] + (4 << 20) + sized(2000, 4000) * count as usize);
        eventually(|| {
            memory().is_ok_and(|after| {
                [0, 2]
                    .iter()
                    .all(|&kind| after[kind] < before[kind] + (24 << 20))
            })
        });
        Ok(())
    })
}

#[cfg(target_os = "linux")]
#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn detached_jobs_and_races_take_no_threads() -> Result<()> {
    isolated(&[], || {
        let bench = Bench::open()?;
        let (deaf, worker) = (Deaf::new(&bench.module)?, Worker::new(&bench.module)?);
        let threads = || std::fs::read_dir("/proc/self/task").map(Iterator::count);
        let ahead = Job::new(&bench.stream)?;
        deaf.start(&ahead, None)?;
        let before = threads()?;
        for tag in 1..100 {
            let job = Job::new(&bench.stream)?;
            worker.queue(&job, Task::completes(tag))?;
            job.detach();
        }
        let racers = (0..100)
            .map(|_| Ok(Job::<()>::new(&bench.stream)?.in_race(&Race::new())))
            .collect::<Result<Vec<_>>>()?;
        let after = threads()?;
        deaf.release();
        drop(racers);
        assert!(after <= before + 2, "{before} threads, and then {after}");
        Ok(())
    })
}
