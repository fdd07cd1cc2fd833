//! Keeps polls from costing a kernel its block size or a resident block.
//!
//! How many warps fit on an SM changes only at a few register counts. A kernel with its polls is
//! limited to the next of those above what it had without.

use std::ffi::c_void;

use super::driver::{cuda_get, sys};
use crate::Result;

/// A scheduler has 512 registers for each lane, and gives them out in eights. These are the most with
/// which it holds 16, 12, 10, 9, 8, 7, 6, 5, 4 and 3 warps.
const STEPS: [u32; 10] = [32, 40, 48, 56, 64, 72, 80, 96, 128, 168];
const MOST: u32 = 255;

/// # Safety
/// `unfinished` must be a function of the current context.
pub unsafe fn limit(unfinished: *mut c_void) -> Result<u32> {
    let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_NUM_REGS;
    // SAFETY: the caller's promise.
    let used = unsafe {
        cuda_get!(
            "loading a kernel",
            cuFuncGetAttribute(attribute, unfinished.cast())
        )?
    };
    Ok(STEPS
        .into_iter()
        .find(|&step| used as u32 <= step)
        .unwrap_or(MOST))
}
