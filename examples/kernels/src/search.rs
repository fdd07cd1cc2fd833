//! Substring search.

use cancel_device::{cancellable, finish, grid_stride};
use kernel_prelude::kernel;

/// Finishes with the position of whichever match a thread reaches first.
///
/// # Safety
/// Both slices must be in device memory.
#[cancellable(result = usize)]
#[kernel]
pub unsafe fn search(pool: &[u8], needle: &[u8]) {
    for at in grid_stride((pool.len() + 1).saturating_sub(needle.len())) {
        let mut same = 0;
        while same < needle.len() && pool[at + same] == needle[same] {
            same += 1;
        }
        if same == needle.len() {
            finish!(at);
        }
    }
}
