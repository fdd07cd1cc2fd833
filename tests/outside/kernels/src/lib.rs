//! A user's device crate.

#![cfg_attr(target_arch = "nvptx64", no_std, feature(abi_ptx))]

use cancel_device::portable::*;
use cancel_device::{cancellable, finish, grid_stride};

/// Finishes with a number whose square leaves `residue` when divided by `modulus`. If there is
/// none, it runs for years.
///
/// # Safety
/// It has no conditions.
#[cancellable(result = u64)]
#[kernel]
pub unsafe fn square_root(residue: u32, modulus: u32) {
    for index in grid_stride(usize::MAX) {
        let root = index as u64 % u64::from(modulus);
        if root * root % u64::from(modulus) == u64::from(residue) {
            finish!(root);
        }
    }
}

#[cfg(target_arch = "nvptx64")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    trap()
}
