//! One module for each subcommand.

pub mod bench;
pub mod demo;
pub mod lint;
pub mod plot;
pub mod ptx;
pub mod test;
