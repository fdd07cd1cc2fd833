//! Trial division, with one candidate for each thread.

use cancel_device::{cancellable, finish};
use kernel_prelude::{kernel, thread};

/// Finishes with a factor of `number`. Each block that does any work says so in `worked`.
///
/// # Safety
/// `worked` must have an element for each block.
#[cancellable(result = u64, report)]
#[kernel]
pub unsafe fn find_factor(number: u64, worked: *mut u8) {
    // SAFETY: the element is this block's own, and all its threads write the same.
    unsafe { worked.add(thread::block_idx_x() as usize).write_volatile(1) };
    let candidate = u64::from(thread::index_1d()) + 2;
    if candidate < number && number.is_multiple_of(candidate) {
        finish!(candidate);
    }
}
