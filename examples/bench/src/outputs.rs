//! Checks that the attribute leaves a kernel's output as it was.

use anyhow::{Result, bail};

use crate::cases::Case;
use crate::method::Method;

/// What a short run leaves at the start of the output.
fn output(method: &Method, n: u32) -> Result<Vec<u32>> {
    let (start, mut words) = (method.gpu.out.as_device_ptr().as_raw(), vec![0; 1 << 16]);
    // SAFETY: they lie within the buffer.
    unsafe { cudarc::driver::sys::cuMemsetD32_v2(start, 0, words.len()) }.result()?;
    cust::context::CurrentContext::synchronize()?;
    method.run(n)?;
    // SAFETY: as above.
    unsafe { cudarc::driver::result::memcpy_dtoh_sync(&mut words, start)? };
    Ok(words)
}

pub fn compare(case: &Case, plain: &Method, ours: &Method, n: u32) -> Result<()> {
    let (mut expected, found) = (output(plain, n)?, output(ours, n)?);
    if let Some(of_thread) = case.expected {
        let threads = 0..ours.grid.blocks * ours.grid.threads;
        (expected.iter_mut().zip(threads)).for_each(|(word, thread)| *word = of_thread(thread, n));
    }
    let wrong = Vec::from_iter((0..found.len()).filter(|&at| found[at] != expected[at]));
    if let Some(&at) = wrong.first() {
        bail!(
            "the attribute changed {} words of the output for n = {n}: word {at} is {:#x}, not {:#x}",
            wrong.len(),
            found[at],
            expected[at]
        );
    }
    Ok(())
}
