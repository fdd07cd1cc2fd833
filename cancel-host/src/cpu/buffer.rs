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

    fn contents(&self) -> &[T] {
        // SAFETY: whoever launched a kernel promised that nothing else uses the memory meanwhile.
        unsafe { std::slice::from_raw_parts(self.as_device_ptr(), self.len()) }
    }

    /// A copy of the contents.
    pub fn as_host_vec(&self) -> Result<Vec<T>> {
        Ok(self.contents().to_vec())
    }

    /// Copies the contents to `values`. Panics if the lengths differ.
    pub fn copy_to(&self, values: &mut [T]) -> Result<()> {
        values.copy_from_slice(self.contents());
        Ok(())
    }

    /// Replaces the contents by `values`. Panics if the lengths differ.
    pub fn copy_from(&mut self, values: &[T]) -> Result<()> {
        assert_eq!(self.len(), values.len(), "the lengths differ");
        for (cell, value) in self.0.iter_mut().zip(values) {
            *cell.get_mut() = *value;
        }
        Ok(())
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
