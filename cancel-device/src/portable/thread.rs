//! Indices, barriers and fences, as in `cuda_std::thread`.

use crate::sys::{self, Dim};
use crate::{grid, hooks};

/// Three coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Xyz {
    /// The coordinate that varies fastest.
    pub x: u32,
    /// The middle coordinate.
    pub y: u32,
    /// The coordinate that varies slowest.
    pub z: u32,
}

macro_rules! coordinates {
    ($($what:literal: $dim:ident => $all:ident $($one:ident . $axis:ident)*;)*) => {$(
        #[doc = concat!("The ", $what, ".")]
        #[inline(always)]
        pub fn $all() -> Xyz {
            let [x, y, z] = sys::dim(Dim::$dim);
            Xyz { x, y, z }
        }
        $(
            #[doc = concat!("The ", $what, ", along ", stringify!($axis), ".")]
            #[inline(always)]
            pub fn $one() -> u32 {
                $all().$axis
            }
        )*
    )*};
}

coordinates! {
    "thread's place in its block": Thread => thread_idx thread_idx_x.x thread_idx_y.y thread_idx_z.z;
    "block's place in the grid": Block => block_idx block_idx_x.x block_idx_y.y block_idx_z.z;
    "size of a block": BlockSize => block_dim block_dim_x.x block_dim_y.y block_dim_z.z;
    "size of the grid": GridSize => grid_dim grid_dim_x.x grid_dim_y.y grid_dim_z.z;
}

/// The thread's number in a grid of any shape.
#[inline(always)]
pub fn index() -> u32 {
    grid::block_number() * grid::block_size() + grid::thread_number()
}

/// The thread's place along x in the whole grid.
#[inline(always)]
pub fn index_1d() -> u32 {
    thread_idx_x() + block_idx_x() * block_dim_x()
}

/// The thread's place in the whole grid.
#[inline(always)]
pub fn index_3d() -> Xyz {
    Xyz {
        x: index_1d(),
        y: thread_idx_y() + block_idx_y() * block_dim_y(),
        z: thread_idx_z() + block_idx_z() * block_dim_z(),
    }
}

pub use self::index_3d as index_2d;

/// Waits for all threads of the block.
#[inline(always)]
pub fn sync_threads() {
    hooks::barrier(None);
}

/// As [`sync_threads`]; returns how many threads passed a nonzero value.
#[inline(always)]
pub fn sync_threads_count(predicate: u32) -> u32 {
    hooks::barrier(Some(predicate != 0))
}

/// As [`sync_threads`]; returns 1 if all threads passed a nonzero value.
#[inline(always)]
pub fn sync_threads_and(predicate: u32) -> u32 {
    u32::from(hooks::barrier(Some(predicate == 0)) == 0)
}

/// As [`sync_threads`]; returns 1 if any thread passed a nonzero value.
#[inline(always)]
pub fn sync_threads_or(predicate: u32) -> u32 {
    u32::from(sync_threads_count(predicate) != 0)
}

/// Orders this thread's memory accesses, as the whole device sees them.
#[inline(always)]
pub fn device_fence() {
    sys::fence_device();
}
