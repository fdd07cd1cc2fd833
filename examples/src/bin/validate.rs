//! A thread that meets a bad value fails the job. The host learns where, and carries on.

use anyhow::{Result, ensure};
use cancel_examples::{BLOCK, Gpu};
use cancel_host::{Error, Job, Outcome, launch};
use clap::Parser;
use example_kernels::validate::{BELOW_ABSOLUTE_ZERO, FREEZING, NOT_FINITE};
use rig::DeviceBuffer;

/// Converts a sensor's readings from kelvins, and mends those that the kernel refuses.
#[derive(Parser)]
struct Args {}

const READINGS: u32 = rig::sized(1 << 24, 1 << 14);

fn main() -> Result<()> {
    Args::parse();
    let gpu = Gpu::first()?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut kelvin: Vec<_> = (0..READINGS).map(|_| 280.0 + 20.0 * random.f32()).collect();
    let (garbled, negative) = (kelvin.len() / 3, kelvin.len() / 7 * 6);
    (kelvin[garbled], kelvin[negative]) = (f32::NAN, -40.0);

    let mut refused = Vec::new();
    let celsius = loop {
        let failure = match convert(&gpu, &kelvin) {
            Err(Error::Failed(failure)) if refused.len() < 2 => failure,
            converted => break converted?,
        };
        let at = (failure.block[0] * BLOCK + failure.thread[0]) as usize;
        println!("{failure}");
        println!(
            "  reading {at} is {} K: using the one before it",
            kelvin[at]
        );
        kelvin[at] = kelvin[at - 1];
        refused.push((at, failure.code));
    };

    refused.sort();
    let spoiled = [(garbled, NOT_FINITE), (negative, BELOW_ABSOLUTE_ZERO)];
    ensure!(refused == spoiled, "the bad readings were {spoiled:?}");
    let expected = kelvin.iter().map(|reading| reading - FREEZING);
    ensure!(expected.eq(celsius), "a reading was converted wrongly");
    println!("Converted all {READINGS} readings, in the same context");
    Ok(())
}

fn convert(gpu: &Gpu, kelvin: &[f32]) -> cancel_host::Result<Vec<f32>> {
    let to_celsius = gpu.module.kernel("to_celsius")?;
    let celsius = DeviceBuffer::from_slice(&vec![0.0f32; kelvin.len()])?;
    let kelvin = DeviceBuffer::from_slice(kelvin)?;
    let job = Job::<()>::new(&gpu.stream)?;
    // SAFETY: the buffers are equally long, and outlive the job.
    unsafe {
        launch!(job, to_celsius<<<READINGS.div_ceil(BLOCK), BLOCK, 0>>>(
            kelvin.as_device_ptr(), kelvin.len(), celsius.as_device_ptr()
        ))?;
    }
    assert_eq!(job.wait()?, Outcome::Completed, "nothing cancels this job");
    let converted = celsius.as_host_vec()?;
    Ok(converted)
}
