//! Kernels that show where a thread is cut, and what it has stored by then.
//!
//! All take zeroed `cells` in device memory, an amount of work, and a word to set once they run.

/// Declares kernels. The body runs once the start has been announced.
macro_rules! announcing {
    ($($(#[$attribute:meta])* fn $name:ident($cells:ident, $n:ident) $body:block)*) => {$(
        $(#[$attribute])*
        #[kernel_prelude::kernel]
        pub unsafe fn $name($cells: *mut u32, $n: u32, started: *mut u32) {
            unsafe { started.write_volatile(1) };
            unsafe { $body }
        }
    )*};
}

pub mod reach;
pub mod stores;
pub mod whole;

/// Work that no compiler can skip.
#[inline(always)]
pub fn churn(x: u32, rounds: u32) -> u32 {
    (0..rounds).fold(x, |x, _| mix(x))
}

pub use crate::resume::mix;
