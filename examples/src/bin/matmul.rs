//! A kernel with shared memory and barriers is cancelled midway, and leaves no wrong element.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cancel_examples::Gpu;
use cancel_host::{Job, Outcome, launch};
use clap::{Parser, value_parser};
use example_kernels::matmul::TILE;
use rig::DeviceBuffer;

/// No element of the product is negative.
const UNTOUCHED: f32 = -1.0;

/// Multiplies two matrices, and then again with half the time that it needs.
#[derive(Parser)]
struct Args {
    /// The side of the matrices
    #[arg(default_value_t = rig::sized(4096, 200), value_parser = value_parser!(u32).range(1..=16384))]
    side: u32,
}

fn main() -> Result<()> {
    let Args { side } = Args::parse();
    let n = side as usize;
    let gpu = Gpu::first()?;
    let matmul = gpu.module.kernel("matmul")?;
    // Small whole numbers keep every sum exact.
    let mut random = fastrand::Rng::with_seed(1);
    let mut numbers = |len| Vec::from_iter((0..len).map(|_| f32::from(random.u8(1..8))));
    let (a, b, probe) = (numbers(n * n), numbers(n * n), numbers(n));
    let (on_a, on_b) = (DeviceBuffer::from_slice(&a)?, DeviceBuffer::from_slice(&b)?);

    let multiply = |limit: Duration| -> Result<_> {
        let c = DeviceBuffer::from_slice(&vec![UNTOUCHED; n * n])?;
        let (tile, tiles) = (TILE as u32, n.div_ceil(TILE) as u32);
        let start = Instant::now();
        let job = Job::<()>::new(&gpu.stream)?.timeout(limit);
        // SAFETY: the matrices are `n` by `n` and outlive the job, and each block is a tile.
        unsafe {
            launch!(job, matmul<<<(tiles, tiles), (tile, tile), 0>>>(
                on_a.as_device_ptr(), n * n, on_b.as_device_ptr(), n * n, c.as_device_ptr(), n
            ))?;
        }
        Ok((job.wait()?, start.elapsed(), c.as_host_vec()?))
    };

    let (_, time, whole) = multiply(Duration::MAX)?;
    // Freivalds's check: C and A B do the same to a random vector.
    let probe = Vec::from_iter(probe.into_iter().map(f64::from));
    let is_right = apply(&whole, &probe) == apply(&a, &apply(&b, &probe));
    ensure!(is_right, "the product is wrong");
    println!("The whole product of {side} by {side} took {time:.1?}");

    let (outcome, time, partial) = multiply(time / 2)?;
    let untouched = partial.iter().filter(|&&x| x == UNTOUCHED).count();
    let right = partial.iter().zip(&whole).filter(|(x, y)| x == y).count();
    let wrong = n * n - right - untouched;
    match outcome {
        Outcome::Cancelled(why) => println!("Stopped after {time:.1?}: {why}"),
        _ => ensure!(untouched == 0, "it claims to be complete, and is not"),
    }
    println!("{right} elements are right, {untouched} untouched and {wrong} wrong");
    ensure!(wrong == 0, "a cut block made something up");
    Ok(())
}

fn apply(matrix: &[f32], vector: &[f64]) -> Vec<f64> {
    let dot = |row: &[f32]| row.iter().zip(vector).map(|(&x, y)| f64::from(x) * y).sum();
    matrix.chunks(vector.len()).map(dot).collect()
}
