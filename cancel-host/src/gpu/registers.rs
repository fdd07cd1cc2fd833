//! Compiles a kernel again with another number of registers, to make up for those that its polls take.
//!
//! How many warps fit on an SM changes only at a few register counts. If its polls take a kernel past one of
//! those, a *limited* copy keeps its block size and its resident blocks. If ptxas stays below one, it does so by
//! overlapping fewer instructions, which only a full chip hides. Small grids get a *roomy* copy instead.

use cancel_ptx::{Finished, Kernel};

use super::code::{Code, Loader, Native, registers};
use super::driver::Handle;
use crate::Result;

/// A scheduler has 512 registers for each lane, and gives them out in eights. These are the most with
/// which it holds 16, 12, 10, 9, 8, 7, 6, 5, 4, 3 and 2 warps.
const STEPS: [u32; 11] = [32, 40, 48, 56, 64, 72, 80, 96, 128, 168, MOST];
const MOST: u32 = 255;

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

/// The copies that a kernel needs.
pub struct Copies<T> {
    pub limited: Option<T>,
    pub roomy: Option<T>,
}

/// Loads each copy of one kernel of `whole` as a module, and passes it to `bind`. The context must be current.
pub fn load_copies<M: Native, T>(
    whole: &Code<M>,
    finished: &Finished,
    kernel: &Kernel,
    load: &Loader<M>,
    bind: impl Fn(Code<M>) -> Result<T>,
) -> Result<Copies<T>> {
    let mut copies = Copies {
        limited: None,
        roomy: None,
    };
    let used = registers(whole.function(&kernel.symbol)?)?;
    let Some(extract) = (used >= STEPS[0])
        .then(|| finished.extract(kernel))
        .flatten()
    else {
        return Ok(copies);
    };
    let alone = cancel_ptx::finish(&extract.ptx)?;
    alone.require_all()?;
    let addresses = extract.variables.iter().map(|name| whole.address_of(name));
    let addresses = addresses.collect::<Result<Vec<_>>>()?;
    let load_with = |most: u32| {
        let limits = Vec::from_iter(alone.kernels().values().flatten().map(|it| (it, most)));
        let copy = Code::new(load(&alone.ptx_with_limits(&limits))?, Some(&kernel.symbol))?;
        let table = copy.address_of(cancel_ptx::ADDRESSES)? as *mut u8;
        // SAFETY: the table has room for them, and no kernel reads it yet.
        unsafe { (copy.pool.device).write(table, bytemuck::cast_slice(&addresses))? };
        bind(copy)
    };
    if used > STEPS[0] {
        let limit = limit(&load(&extract.ptx)?, kernel)?;
        copies.limited = (used > limit).then(|| load_with(limit)).transpose()?;
    }
    // More registers would make the frames of a recursion larger.
    if kernel.polls && kernel.added_stack_percent == 0 && used < MOST {
        copies.roomy = Some(load_with(MOST.min(2 * used))?);
    }
    Ok(copies)
}
