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
//! [`cancellable`] makes a kernel poll for a stop at its entry and at the heads of its loops.
//! The `cancel-host` crate launches it, signals it and reports what happened.

#![no_std]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(asm_experimental_arch, cold_path, const_type_name),
    allow(stable_features)
)]
// cuda_builder adds a `no_std` of its own.
#![cfg_attr(target_arch = "nvptx64", allow(unused_attributes))]
#![warn(missing_docs)]

#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

mod entry;
mod grid;
mod handle;
#[doc(hidden)]
mod loops;
mod macros;
mod meet;
pub mod portable;
mod stop;
mod verdict;

#[doc(hidden)]
pub mod control;
#[doc(hidden)]
pub mod signature;
#[doc(hidden)]
#[cfg_attr(target_arch = "nvptx64", path = "sys/gpu.rs")]
#[cfg_attr(not(target_arch = "nvptx64"), path = "sys/cpu.rs")]
pub mod sys;

pub use bytemuck::Pod;
pub use cancel_macros::cancellable;
pub use grid::{GridStride, grid_stride};
pub use handle::{AnyResult, Cancel};
pub use loops::polled::{PollExt, Polled};

/// What the expansion of [`cancellable`] calls. Not a stable interface.
#[doc(hidden)]
pub mod __rt {
    pub use crate::__register_kernel as register_kernel;
    pub use crate::control::Launch;
    pub use crate::entry::enter;
    pub use crate::loops::counter::{AnyCounter, Counter, IntCounter};
    pub use crate::loops::pace::{Body, Pace};
    pub use crate::loops::strip::{AnyIter, HonestIter, Iter, SplitIter, Strips};
    pub use crate::loops::together::Together;
    pub use crate::loops::work::Work;
    pub use crate::signature::option;
    pub use crate::sys::breathe;
    pub use cancel_macros::ptx_kernel;
}
