//! One job spans a pipeline. The launch that sees convergence ends it, with no trip to the host.

use anyhow::{Result, bail, ensure};
use cancel_examples::{BLOCK, Gpu};
use cancel_host::{Job, Outcome, launch};
use clap::{Parser, value_parser};
use example_kernels::solver::{LOSS, balance};
use rig::DeviceBuffer;

/// Finds the steady heat of a plate that is warmed unevenly.
#[derive(Parser)]
struct Args {
    /// The side of the plate, in cells
    #[arg(long, default_value_t = rig::sized(2048, 48), value_parser = value_parser!(u32).range(1..=16384))]
    side: u32,
    /// How many iterations to queue
    #[arg(long, default_value_t = 1000)]
    iterations: u32,
    /// It has converged when no cell changes by more than this
    #[arg(long, default_value_t = 1e-5)]
    tolerance: f32,
}

fn main() -> Result<()> {
    let Args {
        side,
        iterations,
        tolerance,
    } = Args::parse();
    ensure!(tolerance > 0.0, "--tolerance must be above zero");
    let (side, cells) = (side as usize, (side * side) as usize);
    let gpu = Gpu::first()?;
    let relax = gpu.module.kernel("relax")?;
    let check = gpu.module.kernel("check_convergence")?;
    let grid = relax.full_grid(BLOCK, 0)?;

    let mut random = fastrand::Rng::with_seed(1);
    let sources: Vec<_> = (0..cells).map(|_| LOSS * random.f32()).collect();
    let on_sources = DeviceBuffer::from_slice(&sources)?;
    let cold = vec![0.0f32; cells];
    let plates = [
        DeviceBuffer::from_slice(&cold)?,
        DeviceBuffer::from_slice(&cold)?,
    ];
    let plate_after = |iterations: u32| &plates[iterations as usize % 2];
    let moved = DeviceBuffer::from_slice(&[0u32])?;
    let counter = DeviceBuffer::from_slice(&[0u32])?;

    let job = Job::<u32>::new(&gpu.stream)?;
    for done in 0..iterations {
        let (heat, next) = (plate_after(done), plate_after(done + 1));
        // SAFETY: the plates and the sources have `cells` elements, and all buffers outlive the job.
        unsafe {
            launch!(job, relax<<<grid, BLOCK, 0>>>(
                heat.as_device_ptr(), cells, on_sources.as_device_ptr(), cells,
                next.as_device_ptr(), side, tolerance, moved.as_device_ptr()
            ))?;
            launch!(job, check<<<1, 1, 0>>>(moved.as_device_ptr(), counter.as_device_ptr()))?;
        }
    }
    let Outcome::Found(needed) = job.wait()? else {
        bail!("no convergence in {iterations} iterations: raise --iterations or --tolerance");
    };

    let ran = counter.as_host_vec()?[0];
    ensure!(
        ran == needed,
        "{ran} iterations ran, though number {needed} finished the job"
    );
    println!("Converged in {needed} of {iterations} iterations; the rest did nothing");
    let heat = plate_after(needed).as_host_vec()?;
    let imbalance = |cell| (balance(&heat, &sources, side, cell) - heat[cell]).abs();
    let worst = (0..cells)
        .map(imbalance)
        .max_by(f32::total_cmp)
        .unwrap_or(0.0);
    println!("No cell is out of balance by more than {worst:.1e}");
    ensure!(
        worst <= tolerance + 4.0 * f32::EPSILON,
        "that is not a solution"
    );
    Ok(())
}
