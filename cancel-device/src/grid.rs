//! A thread's place in its grid.

use crate::sys::{self, Dim};

#[inline(always)]
pub(crate) fn thread_idx() -> [u32; 3] {
    sys::dim(Dim::Thread)
}

#[inline(always)]
pub(crate) fn block_idx() -> [u32; 3] {
    sys::dim(Dim::Block)
}

#[inline(always)]
fn number([x, y, z]: [u32; 3], [width, height, _]: [u32; 3]) -> u32 {
    x.wrapping_add(width.wrapping_mul(y.wrapping_add(height.wrapping_mul(z))))
}

/// The thread's number within its block.
#[inline(always)]
pub(crate) fn thread_number() -> u32 {
    number(thread_idx(), sys::dim(Dim::BlockSize))
}

/// The block's number within its grid. It wraps in grids that are too large for a ledger.
#[inline(always)]
pub(crate) fn block_number() -> u32 {
    number(block_idx(), sys::dim(Dim::GridSize))
}

#[inline(always)]
pub(crate) fn block_size() -> u32 {
    let [x, y, z] = sys::dim(Dim::BlockSize);
    x * y * z
}

/// This thread's share of `0..len`, when the threads of the grid take turns.
///
/// Each index goes to exactly one thread, for grids and blocks of any shape. It pairs with the
/// host's `Kernel::full_grid`, whose blocks are all resident at once.
#[inline(always)]
pub fn grid_stride(len: usize) -> GridStride {
    let [x, y, z] = sys::dim(Dim::Block).map(|n| n as usize);
    let [width, height, depth] = sys::dim(Dim::GridSize).map(|n| n as usize);
    let thread = number(sys::dim(Dim::Thread), sys::dim(Dim::BlockSize)) as usize;
    let threads = block_size() as usize;
    let next = (x + width * (y + height * z)) * threads + thread;
    let stride = width * height * depth * threads;
    // SAFETY: no grid or block is empty, and one of 2^64 threads would never be through.
    unsafe { core::hint::assert_unchecked(stride != 0) };
    let left = len.saturating_sub(next).div_ceil(stride);
    GridStride { next, stride, left }
}

/// The iterator that [`grid_stride`] returns.
#[derive(Clone, Debug)]
pub struct GridStride {
    next: usize,
    stride: usize,
    left: usize,
}

impl Iterator for GridStride {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        self.left = self.left.checked_sub(1)?;
        let index = self.next;
        self.next = index.wrapping_add(self.stride);
        Some(index)
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for GridStride {}
impl core::iter::FusedIterator for GridStride {}
