//! What a PTX module holds on a GPU: the program's kernels and its shared statics.

pub use inventory;

use crate::options::KernelOptions;
use crate::type_tag::TypeTag;

/// A `#[cancellable]` kernel.
pub struct Entry {
    pub module: &'static str,
    pub name: &'static str,
    pub options: KernelOptions,
    /// Whether its source has anything that may poll after the entry.
    pub polls: bool,
    pub result: fn() -> TypeTag,
    /// Two sizes for each parameter. Only a slice has a second that is not zero.
    pub params: &'static [usize],
    /// Runs one thread. The arguments must be valid for the kernel.
    pub run: unsafe fn(&mut Args<'_>),
}

/// An `#[address_space(shared)]` static.
pub struct SharedStatic {
    pub address: fn() -> *mut u8,
    pub size: usize,
}

inventory::collect!(Entry);
inventory::collect!(SharedStatic);

/// A launch's arguments, packed end to end.
pub struct Args<'a>(pub &'a [core::mem::MaybeUninit<u8>]);

impl Args<'_> {
    /// # Safety
    /// The next bytes must be a valid `T`.
    pub unsafe fn value<T>(&mut self) -> T {
        let (bytes, rest) = self.0.split_at(size_of::<T>());
        self.0 = rest;
        // SAFETY: the caller's promise.
        unsafe { bytes.as_ptr().cast::<T>().read_unaligned() }
    }

    /// # Safety
    /// The next bytes must be the address and length of a live slice.
    pub unsafe fn slice<'a, T>(&mut self) -> &'a [T] {
        // SAFETY: the caller's promise. An empty buffer may have no address.
        unsafe {
            match (self.value::<*const T>(), self.value()) {
                (_, 0) => &[],
                (start, len) => core::slice::from_raw_parts(start, len),
            }
        }
    }
}

/// Lists a kernel for the CPU executor.
#[doc(hidden)]
#[macro_export]
macro_rules! __register_kernel {
    ($name:ident, $options:expr, $polls:expr, $result:ty, [$($(#[$cfg:meta])* $take:ident: $first:ty, $second:ty;)*]) => {
        $crate::sys::registry::inventory::submit! {
            $crate::sys::registry::Entry {
                module: ::core::module_path!(),
                name: ::core::stringify!($name),
                options: $crate::options::KernelOptions::from_bits_retain($options),
                polls: $polls,
                result: $crate::type_tag::TypeTag::of::<$result>,
                params: &[$($(#[$cfg])* ::core::mem::size_of::<$first>(), $(#[$cfg])* ::core::mem::size_of::<$second>(),)*],
                // SAFETY: the executor passes on its caller's promise about the arguments.
                #[allow(unused_unsafe, unused_variables, deprecated)]
                run: |args| unsafe { $name($($(#[$cfg])* args.$take()),*) },
            }
        }
    };
}
