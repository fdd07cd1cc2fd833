//! The doorbell, with which the host pushes a stop to a running kernel.
//!
//! Every module has a table of *bells* in constant memory, and a job has one of them. Loops read it
//! all the time, which is cheap because it is cached. To *ring*, the host sets the bell, writes a copy
//! of the signal beside the job's word, and launches an empty kernel, at which every SM drops its
//! caches. CUDA does not promise that, so only speed rests on anything here.
//!
//! # Invariants
//!
//! 1. A bell only sends a thread to the slow path. So jobs can share one, and a late ring is harmless.
//! 2. The signal's copy has a value that only its own job takes for a stop.
//! 3. Nothing is written to memory that is gone. A ring holds its job's, and a module closes its table
//!    under the lock that a ring holds. Both wait for what was sent before they go.

mod bell;
mod bells;
mod ring;
mod sender;
mod table;
#[cfg(test)]
mod tests;
mod wire;

pub use self::bell::Bell;
pub use self::ring::{Ring, SignalCopy};
pub use self::sender::Doorbell;
pub use self::table::Table;
#[cfg(any(feature = "driver", test))]
pub use self::wire::{Receipt, Wire, Write};
