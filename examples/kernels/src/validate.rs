//! A conversion that refuses bad input.

use cancel_device::{cancellable, fail};
use kernel_prelude::{kernel, thread};

/// The failure code for a reading that is infinite or not a number.
pub const NOT_FINITE: u32 = 1;
/// The failure code for a negative reading.
pub const BELOW_ABSOLUTE_ZERO: u32 = 2;

/// Zero degrees Celsius, in kelvins.
pub const FREEZING: f32 = 273.15;

/// Converts one reading in each thread.
///
/// # Safety
/// `celsius` must be as long as `kelvin`.
#[cancellable]
#[kernel]
pub unsafe fn to_celsius(kelvin: &[f32], celsius: *mut f32) {
    let me = thread::index_1d() as usize;
    let Some(&reading) = kelvin.get(me) else {
        return;
    };
    if !reading.is_finite() {
        fail!(NOT_FINITE);
    }
    if reading < 0.0 {
        fail!(BELOW_ABSOLUTE_ZERO);
    }
    // SAFETY: the element is this thread's own.
    unsafe { *celsius.add(me) = reading - FREEZING };
}
