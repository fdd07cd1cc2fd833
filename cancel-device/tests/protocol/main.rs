//! Checks the stop protocol with loom, over the schedules and stale reads of a few threads.
//!
//! The kernels are real, and so is all that they call. Only the machine under them is a model.

#![allow(clippy::undocumented_unsafe_blocks)]

mod cancels;
mod job;
mod machine;
mod memory;
mod steps;
mod survivors;
mod verdicts;
