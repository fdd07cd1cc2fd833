//! A kernel with no loop, in far more blocks than fit at once. After a match, no block starts.

use anyhow::{Result, bail, ensure};
use cancel_examples::{BLOCK, Gpu};
use cancel_host::{Blocks, Job, Outcome, launch};
use clap::{Parser, value_parser};
use rig::DeviceBuffer;

/// Three primes so close together that their threads race.
const DEFAULT: u64 = rig::sized(1_000_003 * 1_000_033 * 1_000_037, 2003 * 2011 * 2017);

/// Finds a factor of a number, with one thread for each candidate.
#[derive(Parser)]
struct Args {
    /// The number to split
    #[arg(default_value_t = DEFAULT, value_parser = value_parser!(u64).range(2..=u64::MAX))]
    number: u64,
}

fn main() -> Result<()> {
    let Args { number } = Args::parse();
    let gpu = Gpu::first()?;
    let find_factor = gpu.module.kernel("find_factor")?;
    let grid = (number.isqrt() as u32).div_ceil(BLOCK);
    let resident = find_factor.full_grid(BLOCK, 0)?;
    println!("Launching {grid} blocks, of which {resident} fit at once");

    let worked = DeviceBuffer::from_slice(&vec![0u8; grid as usize])?;
    let blocks = Blocks::new(&find_factor, grid)?;
    let job = Job::<u64>::new(&gpu.stream)?;
    // SAFETY: `worked` has an element for each block, and outlives the job.
    unsafe {
        launch!(job, find_factor<<<grid, BLOCK, 0>>>(number, worked.as_device_ptr()), &blocks)?;
    }
    match job.wait()? {
        Outcome::Found(factor)
            if (2..number).contains(&factor) && number.is_multiple_of(factor) =>
        {
            println!("{number} = {factor} * {}", number / factor);
        }
        Outcome::Completed if primal_check::miller_rabin(number) => println!("{number} is prime"),
        other => bail!("{other:?} is the wrong answer"),
    }

    let report = blocks.report()?;
    println!("{report}");
    let idle = (0..)
        .zip(worked.as_host_vec()?)
        .filter(|&(_, worked)| worked == 0);
    ensure!(
        idle.map(|(block, _)| block).eq(report.not_started.iter()),
        "the report is not what the blocks themselves say"
    );
    Ok(())
}
