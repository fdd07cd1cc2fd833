//! What can be told of a function or a kernel without changing it. Each analysis returns data.

pub mod calls;
pub mod checks;
pub mod count;
pub mod cuts;
mod definitions;
pub mod flow;
pub mod locks;
pub mod loops;
mod multiples;
pub mod no_poll;
pub mod ranges;
pub mod sources;
pub mod together;
pub mod values;
pub mod weight;
