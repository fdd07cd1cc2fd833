//! The attribute on all of Rust.

#![allow(clippy::undocumented_unsafe_blocks, clippy::missing_safety_doc)]
// The released `#[kernel]` names a `target_arch` that rustc does not know.
#![allow(unexpected_cfgs)]

mod helpers;
mod placement;
mod polls;
mod signatures;

mod nests {
    cancel_language_tests::variants!("nests.rs");
}

mod constructs {
    mod callees;
    mod control;
    mod iterators;
    mod macros;
    mod temporaries;
}
