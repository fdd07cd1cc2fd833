//! Make a running GPU kernel stoppable with one attribute.
//!
//! ```
//! use cancel_device::portable::*; // with Rust-CUDA: use cuda_std::prelude::*;
//! use cancel_device::{cancellable, finish, grid_stride};
//!
//! #[cancellable(result = usize)]
//! #[kernel]
//! pub unsafe fn search(pool: &[u64], needle: u64) {
//!     for i in grid_stride(pool.len()) {
//!         if pool[i] == needle {
//!             finish!(i);
//!         }
//!     }
//! }
//! ```
//!
//! [`cancellable`] leaves a kernel's code as it is, and marks it. When the `cancel-host` crate loads
//! the kernel's PTX, `cancel-ptx` puts a poll in every loop and recursion that the kernel can
//! reach. Those polls call this crate's slow path, which finds out whether the job has stopped.

#![no_std]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(asm_experimental_arch, const_type_name),
    allow(stable_features)
)]
// cuda_builder adds a `no_std` of its own.
#![cfg_attr(target_arch = "nvptx64", allow(unused_attributes))]
#![warn(missing_docs)]

#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

mod by_hand;
mod grid;
mod handle;
mod macros;
mod polled;
pub mod portable;
mod verdict;

#[doc(hidden)]
pub mod control;
#[doc(hidden)]
pub mod options;
#[doc(hidden)]
pub mod type_tag;

// The slow path.
mod counted_barrier;
mod entry;
mod meet;
mod poll;
mod stop;
mod sweep;

#[cfg_attr(target_arch = "nvptx64", path = "hooks/gpu.rs")]
#[cfg_attr(not(target_arch = "nvptx64"), path = "hooks/cpu.rs")]
mod hooks;
#[doc(hidden)]
#[cfg_attr(target_arch = "nvptx64", path = "sys/gpu.rs")]
#[cfg_attr(not(target_arch = "nvptx64"), path = "sys/cpu.rs")]
pub mod sys;

pub use bytemuck::Pod;
pub use cancel_macros::cancellable;
pub use grid::{GridStride, grid_stride};
pub use handle::{AnyResult, Cancel};
pub use polled::{PollExt, Polled};
#[doc(hidden)]
pub use {poll::Answer, poll::Job, stop::Link};

/// What the expansion of [`cancellable`] calls. Not a stable interface.
#[doc(hidden)]
pub mod __rt {
    pub use crate::__register_kernel as register_kernel;
    pub use crate::by_hand::{NoPoll, OnCut, every, meet_lanes, poll};
    pub use crate::handle::enter;
    pub use crate::hooks::{keep_stores, loop_head};
    pub use crate::options::{CutBy, KernelOptions};
    pub use cancel_macros::ptx_kernel;
}
