//! The few names of `cuda_std` that most kernels need, for builds without Rust-CUDA: rustc's own
//! `nvptx64-nvidia-cuda` target, and the CPU executor.
//!
//! Swap `use cuda_std::prelude::*` for `use cancel_device::portable::*`, and the kernel stays as it is.

pub mod thread;
pub mod warp;

pub use cancel_macros::{address_space, kernel};

/// Adds to a word that other threads add to as well, and returns its earlier value.
///
/// # Safety
/// `word` must be valid, in global or shared memory.
#[inline(always)]
pub unsafe fn atomic_add(word: *mut u32, value: u32) -> u32 {
    // SAFETY: the caller's promise.
    unsafe { crate::sys::fetch_add(word, value) }
}

/// Stores `new` if the word holds `old`, and returns its earlier value. It orders no other access.
///
/// # Safety
/// `word` must be valid, in global memory.
#[inline(always)]
pub unsafe fn atomic_cas(word: *mut u32, old: u32, new: u32) -> u32 {
    // SAFETY: the caller's promise.
    unsafe { crate::sys::cas(word, old, new) }
}

/// Ends the launch with an error, and loses the CUDA context: for a crate's `#[panic_handler]`.
#[inline(always)]
pub fn trap() -> ! {
    crate::sys::trap()
}
