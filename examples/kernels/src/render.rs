//! The Mandelbrot set in fixed point, which zooms deeper than `f64` and is the same on any device.

use cancel_device::{cancellable, progress};
use kernel_prelude::{kernel, thread};

/// The side of a tile, and of a block.
pub const TILE: u32 = 16;
/// The number 1.
pub const ONE: i64 = 1 << (2 * HALF);
/// Half of the bits after the point.
const HALF: u32 = 29;

/// Writes each pixel's [`escape_time`], and reports each tile. A tile that has begun is completed.
///
/// # Safety
/// `pixels` must have `width` by `height` elements, and the blocks must be square tiles.
#[cancellable(stop = between_blocks)]
#[kernel]
pub unsafe fn render(
    pixels: *mut u32,
    width: u32,
    height: u32,
    corner: [i64; 2],
    step: i64,
    limit: u32,
) {
    let x = thread::block_idx_x() * TILE + thread::thread_idx_x();
    let y = thread::block_idx_y() * TILE + thread::thread_idx_y();
    if x < width && y < height {
        // SAFETY: the pixel is this thread's own.
        unsafe { *pixels.add((y * width + x) as usize) = escape_time(corner, step, [x, y], limit) };
    }
    thread::sync_threads();
    if x.is_multiple_of(TILE) && y.is_multiple_of(TILE) {
        progress!(1);
    }
}

/// The iteration at which a pixel's orbit escapes, from 1 up to `limit` for those that never do.
/// `corner` is the top left pixel's point, and `step` the distance between pixels.
#[inline(always)]
pub fn escape_time(corner: [i64; 2], step: i64, [x, y]: [u32; 2], limit: u32) -> u32 {
    let c = (
        corner[0] + i64::from(x) * step,
        corner[1] - i64::from(y) * step,
    );
    let (mut re, mut im) = c;
    for time in 1..limit {
        // This comes first, so that no square overflows.
        if re.abs().max(im.abs()) > 2 * ONE {
            return time;
        }
        let (re2, im2) = (times(re, re), times(im, im));
        if re2 > 4 * ONE - im2 {
            return time;
        }
        (re, im) = (re2 - im2 + c.0, 2 * times(re, im) + c.1);
    }
    limit
}

#[inline(always)]
fn times(a: i64, b: i64) -> i64 {
    let halves = |n: i64| (n >> HALF, n & ((1 << HALF) - 1));
    let ((a_high, a_low), (b_high, b_low)) = (halves(a), halves(b));
    a_high * b_high + ((a_high * b_low + a_low * b_high) >> HALF)
}
