//! The host side, through its public API.

#![allow(clippy::undocumented_unsafe_blocks)]

mod aborts;
mod common;
mod dropping;
mod enqueued;
#[cfg(feature = "gpu")]
mod gpu;
mod graphs;
mod launching;
mod logging;
mod misuse;
mod outcomes;
mod pipelines;
mod scale;
mod soak;
mod stopping;
mod turns;
mod waiting;
