//! Whatever a stopped launch of cooperating threads wrote, a full run writes too.

#![allow(clippy::undocumented_unsafe_blocks)]

mod cancels;
#[cfg(not(feature = "gpu"))]
mod executor;
mod model;
mod patterns;
#[cfg(not(feature = "gpu"))]
mod sweeps;
mod trial;
