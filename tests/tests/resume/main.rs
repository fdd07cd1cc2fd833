//! Keeping the work of a stopped kernel: the block report, resuming, whole steps, `#[on_cut]`,
//! progress and time slices.

#![allow(clippy::undocumented_unsafe_blocks)]

mod misuse;
mod progress;
mod report;
mod resuming;
mod saving;
mod slices;
mod steps;
mod stops;
mod work;
