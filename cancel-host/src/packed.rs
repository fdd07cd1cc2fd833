//! The bytes of a launch's arguments.

use std::mem::MaybeUninit;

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
