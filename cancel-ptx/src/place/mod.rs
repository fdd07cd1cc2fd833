//! Puts polls into a program.

pub mod call_sites;
pub mod cycles;
pub mod entry;
mod expression;
pub mod gate;
pub mod grid_barrier;
pub mod locks;
pub mod loops;
pub mod marks;
pub mod normalise;
pub mod pointers;
pub mod recursion;
pub mod state;
pub mod stretches;
mod strips;
