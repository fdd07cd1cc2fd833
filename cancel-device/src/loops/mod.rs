//! The pieces from which the attribute builds polled loops.

pub(crate) mod counter;
pub(crate) mod pace;
pub(crate) mod polled;
pub(crate) mod strip;
pub(crate) mod work;
