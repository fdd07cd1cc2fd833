//! Launch `#[cancellable]` GPU kernels, stop them, and learn what happened.
//!
//! A [`Job`] is any number of launches that stop together. This one runs on the CPU executor; with
//! the feature `cust` or `cudarc`, only the module, stream and buffer come from elsewhere.
//!
//! ```
//! use std::time::Duration;
//!
//! use cancel_device::{cancellable, finish, grid_stride, portable::*};
//! use cancel_host::cpu::{DeviceBuffer, Module, Stream};
//! use cancel_host::{Job, Outcome, launch};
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
//!
//! # fn main() -> cancel_host::Result<()> {
//! let (module, stream) = (Module::new(), Stream::new());
//! let search = module.kernel("search")?;
//! let pool = DeviceBuffer::from_slice(&[4u64, 8, 15, 16, 23, 42])?;
//!
//! let job = Job::<usize>::new(&stream)?.timeout(Duration::from_secs(60));
//! unsafe { launch!(job, search<<<2, 32, 0>>>(pool.as_device_ptr(), pool.len(), 23u64))? };
//! assert_eq!(job.wait()?, Outcome::Found(4));
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]

mod args;
mod attribute;
mod backend;
mod background;
mod blocks;
mod call;
mod check;
pub mod cpu;
mod ctrl_c;
#[cfg(feature = "cudarc")]
pub mod cudarc;
#[cfg(feature = "cust")]
mod cust;
#[cfg_attr(not(feature = "driver"), allow(dead_code))]
mod doorbell;
mod error;
#[cfg(feature = "driver")]
#[cfg_attr(not(any(feature = "cust", feature = "cudarc")), allow(unused))]
mod gpu;
mod job;
mod kernel;
mod launch;
mod outcome;
mod pace;
mod packed;
mod pool;
mod race;
mod report;
mod signal;
mod size;
mod stop_at;
mod sweep;

pub use args::Arg;
pub use backend::{Footprint, Stream};
pub use blocks::Blocks;
pub use call::{Call, OnStream};
pub use cancel_ptx::{Options, Refusal, StopBetween};
pub use check::{Accepted, PtxReport, check_ptx, finish_ptx, mark_cancellable};
pub use error::{Error, Failure, Result};
#[cfg(feature = "driver")]
pub use gpu::gpu_count;
pub use job::{Graph, Job, JobFuture, Progress};
pub use kernel::{Kernel, MAX_DYNAMIC_SHARED_BYTES};
pub use outcome::{Cause, Outcome, Stop};
pub use race::Race;
pub use report::{BlockRanges, BlockReport};
pub use size::Dim3;
pub use stop_at::StopAt;
pub use sweep::{sweep, sweep_ptx};
pub use tokio_util::sync::CancellationToken;

#[cfg(feature = "cust")]
pub use crate::cust::Module;
