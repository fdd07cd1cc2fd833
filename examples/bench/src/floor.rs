//! The quickest stop that the machine allows, whatever it costs.

use std::time::Instant;

use anyhow::Result;
use cust::function::FunctionAttribute;
use cust::memory::LockedBuffer;

use crate::gpu::Gpu;
use crate::options::Options;
use crate::results::{Results, Row};
use crate::timing::{Stops, WINDOW, micros, pause};

pub fn measure(gpu: &Gpu, options: &Options, results: &mut Results) -> Result<()> {
    let (spin, stream) = (gpu.module.get_function("floor_plain")?, &gpu.stream);
    let mut pinned = LockedBuffer::new(&0u32, 1)?;
    let word = pinned.as_mut_ptr();
    let stops = Stops::over(options.cancels, |random| {
        // SAFETY: pinned memory has one address on the host and the GPU, and outlives the kernel.
        let signalled = unsafe {
            word.write_volatile(0);
            cust::launch!(spin<<<1, 32, 0, stream>>>(word.addr()))?;
            pause(random, WINDOW);
            let signalled = Instant::now();
            word.write_volatile(1);
            signalled
        };
        stream.synchronize()?;
        Ok(micros(signalled))
    })?;
    results.row(Row {
        kernel: "floor".into(),
        method: "pinned-word".into(),
        stop_p50_us: Some(stops.p50),
        stop_p99_us: Some(stops.p99),
        registers: spin.get_attribute(FunctionAttribute::NumRegisters)? as u32,
        blocks_per_sm: spin.max_active_blocks_per_multiprocessor(32.into(), 0)?,
        ..Row::default()
    });
    Ok(())
}
