//! A matrix product, in tiles of shared memory.

use core::mem::MaybeUninit;

use cancel_device::cancellable;
use kernel_prelude::{address_space, kernel, thread};

/// The side of a tile, and of a block.
pub const TILE: usize = 16;

type Tile = [[f32; TILE]; TILE];

/// Writes the product of two matrices of `n` by `n` to `c`. Only the attribute is about stopping.
///
/// # Safety
/// The three matrices must have that size, and the blocks must be square tiles.
#[cancellable]
#[kernel]
pub unsafe fn matmul(a: &[f32], b: &[f32], c: *mut f32, n: usize) {
    #[address_space(shared)]
    static mut TILES: MaybeUninit<[Tile; 2]> = MaybeUninit::uninit();
    let a_tile = (&raw mut TILES).cast::<Tile>();
    let b_tile = a_tile.wrapping_add(1);

    let x = thread::thread_idx_x() as usize;
    let y = thread::thread_idx_y() as usize;
    let column = thread::block_idx_x() as usize * TILE + x;
    let row = thread::block_idx_y() as usize * TILE + y;
    let element = |matrix: &[f32], row: usize, column: usize| {
        if row < n && column < n {
            matrix[row * n + column]
        } else {
            0.0
        }
    };

    let mut sum = 0.0;
    for start in (0..n).step_by(TILE) {
        // SAFETY: each thread writes its own element of each tile.
        unsafe {
            (*a_tile)[y][x] = element(a, row, start + x);
            (*b_tile)[y][x] = element(b, start + y, column);
        }
        thread::sync_threads();
        for k in 0..TILE {
            // SAFETY: the tiles are whole, and nobody writes between the two barriers.
            sum += unsafe { (*a_tile)[y][k] * (*b_tile)[k][x] };
        }
        thread::sync_threads();
    }
    if row < n && column < n {
        // SAFETY: the element is this thread's own.
        unsafe { *c.add(row * n + column) = sum };
    }
}
