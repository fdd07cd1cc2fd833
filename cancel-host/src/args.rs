//! A launch's arguments.

use std::mem::MaybeUninit;

use crate::backend::Queue;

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

/// Arguments end to end, with no padding between them.
#[derive(Clone, Default)]
pub struct Packed {
    pub bytes: Vec<MaybeUninit<u8>>,
    pub sizes: Vec<usize>,
}

impl Packed {
    pub fn push<T: ?Sized>(&mut self, value: &T) {
        let start = std::ptr::from_ref(value).cast::<MaybeUninit<u8>>();
        // SAFETY: any byte of any value is a valid `MaybeUninit<u8>`.
        self.bytes
            .extend(unsafe { std::slice::from_raw_parts(start, size_of_val(value)) });
        // A parameter of no size vanishes from the kernel.
        self.sizes
            .extend(Some(size_of_val(value)).filter(|&size| size != 0));
    }

    /// Whether these fill parameters of the given sizes. A bare `extern "ptx-kernel"` function makes one
    /// parameter of a slice's pointer and length, so two arguments of 8 bytes may fill one of 16.
    pub fn fit(&self, params: &[usize]) -> bool {
        let rest = params
            .iter()
            .try_fold(self.sizes.as_slice(), |given, &size| match given {
                [first, rest @ ..] if *first == size => Some(rest),
                [8, 8, rest @ ..] if size == 16 => Some(rest),
                _ => None,
            });
        rest.is_some_and(<[usize]>::is_empty)
    }
}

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
