//! Launches, cancels and waits from many threads, alone and while others do what holds up the driver.

#![cfg(target_os = "linux")]

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use cancel_host::{Blocks, CancellationToken, Cause, Error, Graph, Job, Outcome, launch};
use cancel_tests::kernels::host::NOBODY;
use cancel_tests::{Bench, isolated, rounds, spin_for};
use futures_lite::future::block_on;
use rig::{DeviceBuffer, Stream, sized};

use crate::common::*;
use crate::scale::memory;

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
        let outcome = match random.u8(..64) {
            0 => job.wait_asleep(),
            1 => block_on(job.into_future()),
            2 => loop {
                match job.wait_timeout(delay) {
                    Err(Error::StillRunning { .. }) => {}
                    outcome => break outcome,
                }
            },
            // The next round's check finds a kernel that these left running.
            way @ (3 | 4) if task.failer == NOBODY => {
                if way == 3 {
                    drop(job)
                } else {
                    job.detach()
                }
                return Ok(());
            }
            5..16 => job.sync(),
            _ => job.wait(),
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

/// Something that another thread does again and again, on a stream of its own.
type Meddling = fn(&Bench, &Stream) -> Result<()>;

const MEDDLING: &[Meddling] = &[
    |_, _| Ok(DeviceBuffer::from_slice(&[0u8; 1 << 16]).map(drop)?),
    |bench, stream| {
        let visit = bench.module.kernel("host_visit")?;
        let graph = Graph::<()>::capture(stream, |job| unsafe {
            launch!(job, visit<<<1, 1, 0>>>(0u64, 0usize))
        })?;
        let (job, blocks) = (Job::new(stream)?, Blocks::new(&visit, 3)?);
        unsafe {
            job.replay(&graph)?;
            launch!(job, visit<<<3, 1, 0>>>(0u64, 0usize), &blocks)?;
        }
        assert_eq!(job.wait()?, Outcome::Completed);
        assert!(blocks.report()?.is_complete());
        Ok(())
    },
    #[cfg(feature = "gpu")]
    |_, stream| {
        let module = cancel_host::Module::from_ptx(crate::gpu::small_module(), &[])?;
        let job = Job::<()>::new(stream)?;
        unsafe { launch!(job, module.endless<<<1, 1, 0>>>())? };
        drop(module);
        job.cancel();
        assert_eq!(cause(job.wait()), Cause::Requested);
        Ok(())
    },
];

fn soak(bench: &Bench, soakers: &mut [Soaker], meddling: &[Meddling], tags: Range<u32>) {
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        for meddle in meddling {
            scope.spawn(|| {
                let stream = bench.device.stream().unwrap();
                while !is_over.load(SeqCst) {
                    meddle(bench, &stream).unwrap();
                    thread::sleep(Duration::from_millis(10));
                }
            });
        }
        let rounds = soakers.iter_mut().map(|soaker| {
            scope.spawn(|| {
                tags.clone().try_for_each(|tag| {
                    if tag % 1000 == 0 {
                        bench.note_progress();
                    }
                    soaker.round(tag)
                })
            })
        });
        let ends = Vec::from_iter(
            Vec::from_iter(rounds)
                .into_iter()
                .map(|thread| thread.join()),
        );
        is_over.store(true, SeqCst);
        ends.into_iter().for_each(|end| end.unwrap().unwrap());
    });
    // What the last jobs left to the background threads goes meanwhile.
    thread::sleep(5 * MOMENT);
}

fn check_outcomes_and_memory(meddling: &[Meddling]) -> Result<()> {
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
        soak(&bench, &mut soakers, meddling, 1..warm);
        let before = memory()?;
        println!("a tenth took {:?}", start.elapsed());
        soak(&bench, &mut soakers, meddling, warm..end);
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

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn soak_from_8_threads_gives_true_outcomes_in_flat_memory() -> Result<()> {
    check_outcomes_and_memory(&[])
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn soak_does_so_too_while_others_free_load_and_capture() -> Result<()> {
    check_outcomes_and_memory(MEDDLING)
}
