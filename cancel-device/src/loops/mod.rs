//! The pieces from which the attribute builds polled loops.

pub(crate) mod counter;
pub(crate) mod int;
pub(crate) mod pace;
pub(crate) mod polled;
pub(crate) mod split;
pub(crate) mod strip;
pub(crate) mod together;
pub(crate) mod work;
