//! Kernels that time the host's calls and the optional features.

use cancel_device::{finish, progress};

use crate::*;

#[kernel]
pub unsafe fn empty_plain() {}

#[cancellable]
#[kernel]
pub unsafe fn empty_default() {}

/// The quickest stop there can be: one warp does nothing but read a word of the host's.
#[kernel]
pub unsafe fn floor_plain(word: *const u32) {
    while unsafe { word.read_volatile() } == 0 {}
}

/// Thread 0 finds something after `n` rounds, and tells the host through `found` that it has.
#[cancellable(result = u32)]
#[kernel]
pub unsafe fn finds(n: u32, found: *mut u32) {
    let mut x = id() as u32;
    for _ in 0..if id() == 0 { n } else { u32::MAX } {
        x = x.wrapping_mul(1664525).wrapping_add(1013904223);
        x ^= x >> 15;
    }
    unsafe { found.write_volatile(1) };
    finish!(x)
}

macro_rules! blocks {
    ($method:ident [$($attribute:tt)*] $($last:tt)*) => {
        ours!(@one blocks $method [$($attribute)*] (words, floats, out, n) {
            let mut x = id() as u32;
            for _ in 0..n {
                x = x.wrapping_mul(1664525).wrapping_add(1013904223);
                x ^= x >> 15;
            }
            unsafe { *out.add(id()) = x };
            $($last)*
        });
    };
}

blocks!(plain []);
blocks!(default [#[cancellable]]);
blocks!(report [#[cancellable(report)]]);
blocks!(progress [#[cancellable]] if thread::thread_idx_x() == 0 { progress!(1) });
blocks!(whole [#[cancellable(stop = between_blocks)]]);
