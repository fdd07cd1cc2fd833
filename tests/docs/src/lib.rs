//! Every Rust snippet of the README and the manual, as a doctest.
//!
//! Readers of Markdown would see rustdoc's hidden lines, so each snippet is whole as it stands.
//! One with a `main` is run, unless it needs a GPU. A `diff` is Rust too, and both its sides are
//! compiled. Snippets that use cust or cudarc need the feature `gpu`.

// The released cuda_std raises `unexpected_cfgs` and `improper_ctypes_definitions` itself.
#![doc(test(attr(
    deny(unused),
    allow(dead_code, unexpected_cfgs, improper_ctypes_definitions)
)))]

// Only the snippets use these, but a dev-dependency cannot be optional.
#[cfg(feature = "gpu")]
use {cudarc as _, cust as _};

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/snippets.rs"));
