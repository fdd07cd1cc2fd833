//! Memory for kernels on the CPU.

use std::cell::UnsafeCell;

use crate::Result;

/// Stands in for cust's `DeviceBuffer`, with the same methods. Its contents are to be read only
/// while no kernel writes to them.
#[derive(Debug)]
pub struct DeviceBuffer<T>(Box<[UnsafeCell<T>]>);

// SAFETY: only kernels write through a shared buffer, and launching one is unsafe.
unsafe impl<T: Send + Sync> Sync for DeviceBuffer<T> {}

impl<T: Copy> DeviceBuffer<T> {
    /// A buffer with a copy of `values`.
    pub fn from_slice(values: &[T]) -> Result<Self> {
        Ok(Self(values.iter().copied().map(UnsafeCell::new).collect()))
    }

    /// The pointer to pass to a kernel.
    pub fn as_device_ptr(&self) -> *mut T {
        UnsafeCell::raw_get(self.0.as_ptr())
    }

    /// A copy of the contents.
    pub fn as_host_vec(&self) -> Result<Vec<T>> {
        // SAFETY: whoever launched a kernel promised that nothing else uses the memory meanwhile.
        Ok(unsafe { std::slice::from_raw_parts(self.as_device_ptr(), self.len()) }.to_vec())
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
