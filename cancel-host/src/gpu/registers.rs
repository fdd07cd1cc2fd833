//! Keeps polls from costing a kernel its block size or a resident block.
//!
//! How many warps fit on an SM changes only at a few register counts. If its polls take a kernel past
//! one of those, it is compiled again with a limit. Mostly that happens alone, once it is asked for.

use cancel_ptx::{Finished, Kernel};

use super::code::{Code, Loader, Native, registers};
use super::driver::Handle;
use crate::Result;

/// A scheduler has 512 registers for each lane, and gives them out in eights. These are the most with
/// which it holds 16, 12, 10, 9, 8, 7, 6, 5, 4, 3 and 2 warps.
const STEPS: [u32; 11] = [32, 40, 48, 56, 64, 72, 80, 96, 128, 168, 255];

/// The limit for a kernel, from a module that has it unfinished.
fn limit(unfinished: &impl Native, kernel: &Kernel) -> Result<u32> {
    let used = registers(Handle(unfinished.raw_function(&kernel.symbol)?))?;
    Ok(STEPS.into_iter().find(|&step| used <= step).unwrap_or(used))
}

/// The finished module, with limits on the kernels that could not be compiled alone later.
pub fn load_whole<M: Native>(finished: &Finished, load: &Loader<M>) -> Result<M> {
    let kernels = Vec::from_iter(finished.inseparable_kernels());
    let Some(ptx) = kernels
        .first()
        .and_then(|_| finished.unfinished_ptx(&kernels))
    else {
        return load(finished.ptx());
    };
    let unfinished = load(&ptx)?;
    let limits = kernels
        .into_iter()
        .map(|kernel| Ok((kernel, limit(&unfinished, kernel)?)));
    load(&finished.ptx_with_limits(&limits.collect::<Result<Vec<_>>>()?))
}

/// A module with a limited copy of one kernel of `whole`, if it needs one. The context must be current.
pub fn load_limited<M: Native>(
    whole: &Code<M>,
    finished: &Finished,
    kernel: &Kernel,
    load: &Loader<M>,
) -> Result<Option<Code<M>>> {
    let used = registers(whole.function(&kernel.symbol)?)?;
    let Some(extract) = (used > STEPS[0])
        .then(|| finished.extract(kernel))
        .flatten()
    else {
        return Ok(None);
    };
    let limit = limit(&load(&extract.ptx)?, kernel)?;
    if used <= limit {
        return Ok(None);
    }
    let alone = cancel_ptx::finish(&extract.ptx)?;
    alone.require_all()?;
    let limits = Vec::from_iter(alone.kernels().values().flatten().map(|it| (it, limit)));
    let copy = Code::new(load(&alone.ptx_with_limits(&limits))?, Some(&kernel.symbol))?;
    let addresses = extract.variables.iter().map(|name| whole.address_of(name));
    let addresses = addresses.collect::<Result<Vec<_>>>()?;
    // SAFETY: the table has room for them, and no kernel reads it yet.
    unsafe {
        copy.pool.device.write(
            copy.address_of(cancel_ptx::ADDRESSES)? as *mut u8,
            bytemuck::cast_slice(&addresses),
        )?
    };
    Ok(Some(copy))
}
