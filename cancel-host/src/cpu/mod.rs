//! The CPU executor: runs kernels without a GPU, for tests.
//!
//! It runs the same expansion and the same protocol as a GPU. Each GPU thread is a coroutine under
//! a seeded scheduler, so a run repeats, and a deadlock is an error. Kernels
//! take their names from `cancel_device::portable` in place of `cuda_std`.
//!
//! A thread gives way only at a poll, a barrier, a collective, an atomic operation, or the head of
//! a loop under the attribute. One that waits in any other way
//! ends its launch with [`Fault::Stalled`].
//!
//! [`sweep`] stops a launch at each of its polls in turn:
//!
//! ```
//! use cancel_device::{cancellable, portable::*};
//! use cancel_host::cpu::{self, DeviceBuffer, Module, Settings};
//! use cancel_host::{Job, launch};
//!
//! #[cancellable]
//! #[kernel]
//! pub unsafe fn triangle(n: u32, out: *mut u32) {
//!     let mut sum = 0;
//!     for i in 1..=n {
//!         sum += i;
//!     }
//!     unsafe { *out.add(thread::index() as usize) = sum };
//! }
//!
//! # fn main() -> cancel_host::Result<()> {
//! let triangle = Module::new().kernel("triangle")?;
//! let stops = cpu::sweep(Settings::default(), |stream| {
//!     let out = DeviceBuffer::from_slice(&[0u32; 4])?;
//!     let job = Job::<()>::new(stream)?;
//!     unsafe { launch!(job, triangle<<<2, 2, 0>>>(100u32, out.as_device_ptr()))? };
//!     job.wait()?;
//!     assert!(out.as_host_vec()?.iter().all(|&sum| sum == 0 || sum == 5050));
//!     Ok(())
//! })?;
//! assert!(stops > 4);
//! # Ok(())
//! # }
//! ```

mod block;
mod buffer;
mod device;
mod executor;
mod freeze;
mod grid;
mod module;
mod settings;
mod shared;
mod stream;
mod sweep;
mod thread;
mod watchdog;

pub use self::buffer::DeviceBuffer;
pub(crate) use self::device::POOL;
pub use self::module::{Function, Module};
pub use self::settings::Settings;
pub use self::stream::Stream;
pub use self::sweep::sweep;
pub use crate::StopAt;

/// What the executor found wrong with a kernel. As on a GPU, the stream runs nothing afterwards.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The threads of this block wait for each other at different barriers or collectives.
    #[error("deadlock in block {0}: its threads wait at different barriers or collectives")]
    Deadlock(u64),
    /// The launch took more than [`Settings::step_limit`] steps.
    #[error("the launch passed its step limit: a thread may be spinning on one that cannot run")]
    StepLimit,
    /// A thread ran for [`Settings::stall_limit`] without letting another run.
    #[error(
        "a thread never let another run: put `#[cancellable]` on the function with its loop, or raise `Settings::stall_limit`"
    )]
    Stalled,
    /// A thread panicked, with this message.
    #[error("a thread panicked: {0}")]
    Panic(String),
    /// The system has no room for the stacks of the resident threads.
    #[error("there is no room for the threads' stacks: lower `Settings::resident_blocks`")]
    NoRoom,
    /// A thread trapped.
    #[error("a thread trapped")]
    Trap,
}
