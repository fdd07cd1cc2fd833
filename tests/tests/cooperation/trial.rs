//! Launches one pattern, and holds what it wrote against the model.

use anyhow::{Result, bail, ensure};
use cancel_host::{Error, Job, Outcome, launch};
use cancel_tests::kernels::cooperation::worker::{LOCK_WORDS, gives_up};
#[cfg(feature = "gpu")]
use cust::memory::CopyDestination;
use rig::{DeviceBuffer, Kernel};

use crate::model::Block;
use crate::patterns::{End, Pattern};

#[derive(Clone, Copy)]
pub struct Size {
    pub blocks: u32,
    pub rounds: u32,
    pub work: u32,
}

/// How far a launch got.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    Nowhere,
    /// It was cancelled after some threads had started.
    Midway,
    End,
}

pub struct Trial<'a> {
    pattern: &'a Pattern,
    kernel: &'a Kernel<'a>,
    size: Size,
    out: DeviceBuffer<u32>,
    /// Zero where no run leaves anything.
    expected: Vec<u32>,
    written: Vec<u32>,
}

impl<'a> Trial<'a> {
    pub fn new(pattern: &'a Pattern, kernel: &'a Kernel<'a>, mut size: Size) -> Result<Self> {
        size.rounds = pattern.rounds.unwrap_or(size.rounds);
        let expected = full_run(pattern, size);
        let written = vec![0; expected.len()];
        Ok(Self {
            pattern,
            kernel,
            size,
            out: DeviceBuffer::from_slice(&written)?,
            expected,
            written,
        })
    }

    pub fn launch(&self, job: &Job<u32>) -> Result<()> {
        self.launch_among(job, 0)
    }

    /// Adds rows of blocks that return at once.
    pub fn launch_among(&self, job: &Job<u32>, fillers: u32) -> Result<()> {
        let Size {
            blocks,
            rounds,
            work,
        } = self.size;
        let (kernel, Pattern { block, live, .. }) = (self.kernel, self.pattern);
        let out = self.out.as_device_ptr();
        unsafe {
            launch!(job, kernel<<<(blocks, 1 + fillers), *block, 0>>>(rounds, work, live.start, live.end, out))?;
        }
        Ok(())
    }

    /// Checks the launch that ended with `outcome`, and clears the output for the next.
    pub fn check(&mut self, outcome: cancel_host::Result<Outcome<u32>>) -> Result<Reach> {
        let is_cancelled = match (outcome, self.pattern.end) {
            (Ok(Outcome::Cancelled(_)), _) => true,
            (Ok(Outcome::Completed), End::Completes) => false,
            (Ok(Outcome::Found(thread)), End::Finishes) if gives_up(thread) => false,
            (Err(Error::Failed(failure)), End::Fails)
                if gives_up(failure.code) && failure.code == failure.thread[0] =>
            {
                false
            }
            (outcome, _) => bail!("the outcome is {:?}", outcome?),
        };
        self.out.copy_to(&mut self.written[..])?;
        let words = || self.written.iter().zip(&self.expected);
        if let Some(at) =
            words().position(|(&written, &expected)| written != 0 && written != expected)
        {
            bail!(
                "word {at} is {:#x}, and not {:#x}",
                self.written[at],
                self.expected[at]
            );
        }
        let reach = match is_cancelled {
            true if self.written.iter().all(|&word| word == 0) => Reach::Nowhere,
            true => Reach::Midway,
            false => Reach::End,
        };
        if reach == Reach::End && self.pattern.end == End::Completes {
            ensure!(
                self.written == self.expected,
                "it completed, but left some words out"
            );
        }
        self.written.fill(0);
        self.out.copy_from(&self.written[..])?;
        Ok(reach)
    }
}

fn full_run(pattern: &Pattern, size: Size) -> Vec<u32> {
    let (x, y, z) = pattern.block;
    let mut out = vec![0; LOCK_WORDS];
    let mut before: Vec<Vec<u32>> = Vec::new();
    for number in 0..size.blocks {
        let mut block = Block::new(number, x * y * z, pattern.live.clone(), size.work);
        let mut rows = vec![block.records()];
        for round in 1..=size.rounds {
            (block.round, block.is_last_round) = (round, round == size.rounds);
            block.before = before.get(round as usize).cloned().unwrap_or_default();
            (pattern.round)(&mut block);
            rows.push(block.records());
        }
        out.extend(rows.concat());
        before = rows;
    }
    out
}
