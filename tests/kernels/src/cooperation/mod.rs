//! Kernels whose threads depend on each other.
//!
//! All have one signature. Each thread carries a value through some rounds, in which it works on
//! it for an uneven time, mixes in those of other threads, and records it.

/// Declares kernels. A body gets a [`Worker`](worker::Worker), under the name of its parameter.
macro_rules! patterns {
    ($($(#[$attribute:meta])* fn $name:ident($me:ident) { $($body:tt)* })*) => {$(
        $(#[$attribute])*
        #[kernel_prelude::kernel]
        pub unsafe fn $name(rounds: u32, work: u32, first: u32, end: u32, out: *mut u32) {
            use kernel_prelude::address_space;
            use $crate::cooperation::worker::{Tile, Worker, thread_number};

            #[address_space(shared)]
            static mut TILE: Tile = Tile::uninit();

            // Further rows of blocks only make the launch look large, which changes how it polls.
            let is_filler = kernel_prelude::thread::block_idx_y() != 0;
            if is_filler || !(first..end).contains(&thread_number()) {
                return;
            }
            let tile = (&raw mut TILE).cast();
            let $me = &mut unsafe { Worker::start(rounds, work, first..end, out, tile) };
            $($body)*
        }
    )*};
}

#[cfg(target_arch = "nvptx64")]
mod assembly;
mod barriers;
mod helpers;
mod plain_functions;
mod verdicts;
mod waits;
mod warps;
pub mod worker;
