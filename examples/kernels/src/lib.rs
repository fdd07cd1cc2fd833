//! The examples' kernels.

// cuda_std makes a kernel `extern "C"`, and its release names a target that rustc no longer has.
#![cfg_attr(
    feature = "cuda-std",
    allow(unexpected_cfgs, improper_ctypes_definitions)
)]
#![cfg_attr(target_arch = "nvptx64", no_std, feature(abi_ptx))]

use kernel_prelude as _;

pub mod matmul;
pub mod render;
pub mod search;
pub mod server;
pub mod solver;
pub mod timeout;
pub mod validate;
pub mod vanity;
pub mod wide;
