//! The benchmark's kernels. Each is written once, plainly, and compiled for every method.
//!
//! All take the same arguments: random words and floats in `0..1`, whose lengths are powers of two,
//! room for results, and `n`, to which the run time is proportional.

// cuda_std makes a kernel `extern "C"`, and its release names a target that rustc no longer has.
#![cfg_attr(
    feature = "cuda-std",
    allow(unexpected_cfgs, improper_ctypes_definitions)
)]
#![cfg_attr(
    target_arch = "nvptx64",
    no_std,
    feature(abi_ptx, asm_experimental_arch)
)]
#![allow(clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]
#![allow(unused_variables, clippy::needless_range_loop)]

#[macro_use]
mod methods;

pub mod basic;
pub mod blockwise;
pub mod calls;
pub mod compute;
pub mod features;
pub mod graphs;
pub mod irregular;
pub mod jumps;
pub mod lookups;
pub mod memory;
pub mod numeric;
pub mod ordinary;
pub mod path_tracer;
pub mod sequences;
pub mod tensor;

use core::mem::MaybeUninit;

use cancel_device::cancellable;
use kernel_prelude::{address_space, kernel, thread};

#[inline(always)]
fn id() -> usize {
    thread::index_1d() as usize
}

#[inline(always)]
fn threads() -> usize {
    (thread::grid_dim_x() * thread::block_dim_x()) as usize
}

#[inline(always)]
fn scramble(x: u32) -> u32 {
    let x = x.wrapping_mul(1664525).wrapping_add(1013904223);
    x ^ (x >> 15)
}

#[kernel]
pub unsafe fn fill(words: *mut u32, floats: *mut f32, float_count: usize) {
    let word = scramble(scramble(scramble(id() as u32)));
    unsafe { *words.add(id()) = word };
    if id() < float_count {
        unsafe { *floats.add(id()) = (word >> 8) as f32 / 16777216.0 };
    }
}
