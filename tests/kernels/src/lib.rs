//! Kernels for the tests that run on a GPU as well as on the CPU executor.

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

use kernel_prelude as _;

pub mod cooperation;
pub mod cutting;
pub mod host;
pub mod resume;
