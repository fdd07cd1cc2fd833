//! A launch's arguments.

use crate::backend::Queue;
use crate::packed::Packed;

/// Something that can be passed to a kernel whose native function type is `F`.
///
/// That is whatever the library behind it can pass: `DeviceCopy` values for cust, `DeviceRepr`
/// values and references to slices for cudarc, and `Copy` values for the CPU executor.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    note = "pass plain data, and a buffer as its device pointer and its length"
)]
pub trait Arg<'a, F, How> {
    #[doc(hidden)]
    fn append_to(self, args: &mut Args<'a>);
}

/// The `How` of an argument that is copied as it is.
pub struct ByValue;

/// Anything at all, kept for its destructor.
pub trait Guard {}
impl<T> Guard for T {}

/// Arguments on their way to a queue.
pub struct Args<'a> {
    pub packed: Packed,
    pub queue: &'a dyn Queue,
    /// Dropped once the launch is queued.
    pub guards: Vec<Box<dyn Guard + 'a>>,
}
