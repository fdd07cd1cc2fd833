//! Makes the `#[cancellable]` kernels in a PTX module stoppable. It needs no CUDA.
//!
//! The attribute only marks a kernel, so the backend optimises it as if it were plain. This crate then
//! works on the optimised PTX, in which every loop, call and barrier shows, whoever wrote it.
//! `cancel-host` calls it when it loads a module. A build script can call it too, and assemble the
//! result:
//!
//! ```no_run
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let finished = cancel_ptx::finish(&std::fs::read_to_string("kernels.ptx")?)?;
//! finished.require_all()?;
//! std::fs::write("finished.ptx", finished.ptx())?;
//! # Ok(())
//! # }
//! ```
//!
//! | Module | Its job |
//! |---|---|
//! | `parse`, `ir` | Text to basic blocks, and back |
//! | `analyse` | Loops, their counts, calls, regions that do not poll, and which threads are together |
//! | `place` | Gates in loops and recursion, and the poll at the entry |
//! | `repair` | Barriers and collectives that notice a cut thread |
//! | `verify` | Proves of the result that a cancel ends it, and that a cut makes nothing up |
//! | `passes` | The order of all that, for one kernel |

#![warn(missing_docs)]

mod analyse;
#[cfg(feature = "command")]
mod assemble;
mod error;
mod extract;
mod finished;
mod hash;
mod ir;
mod location;
mod mark;
mod output;
mod parse;
mod passes;
mod place;
mod program;
mod repair;
mod report;
mod resources;
mod signature;
mod slow_path;
#[cfg(test)]
mod tests;
mod tidy;
mod verify;

#[cfg(feature = "command")]
pub use assemble::{Usage, measure};
pub use error::{Cause, Error, Place, Problem, Refusal};
pub use extract::{ADDRESSES, Extract};
pub use finished::{Finished, Kernel, finish, finish_for_sweep};
pub use mark::{Options, StopBetween, mark_cancellable, plain_kernels};
pub use report::{Cycle, Exemption, Repair, Report, Treatment};
pub use slow_path::BELLS;

/// The most bytes that a module may have.
pub const LARGEST_MODULE: usize = 1 << 30;
/// How deeply the loops of one function may nest.
pub const DEEPEST_NEST: usize = 64;
