//! A launch attribute.

use std::mem::MaybeUninit;

use crate::Dim3;

const COOPERATIVE: u32 = 2;
const CLUSTER_DIMENSION: u32 = 4;
const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;

/// A `CUlaunchAttribute`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Attribute {
    id: u32,
    value: [MaybeUninit<u64>; 8],
}

impl Attribute {
    pub const COOPERATIVE: Self = Self::new(COOPERATIVE, 1u32);

    pub const fn new<V: Copy>(id: u32, value: V) -> Self {
        const {
            assert!(
                size_of::<V>() <= 64,
                "a launch attribute's value is at most 64 bytes"
            )
        };
        let mut attribute = Self {
            id,
            value: [MaybeUninit::new(0); 8],
        };
        // SAFETY: it fits.
        unsafe {
            attribute
                .value
                .as_mut_ptr()
                .cast::<V>()
                .write_unaligned(value)
        };
        attribute
    }

    pub fn cluster(size: Dim3) -> Self {
        Self::new(CLUSTER_DIMENSION, size.0)
    }

    pub fn starts_early(&self) -> bool {
        self.id == PROGRAMMATIC_STREAM_SERIALIZATION
    }

    /// # Safety
    /// It must have the value that the driver expects.
    pub unsafe fn is_cooperative(&self) -> bool {
        // SAFETY: the value of this attribute is an `int`.
        self.id == COOPERATIVE && unsafe { self.value.as_ptr().cast::<u32>().read() } != 0
    }
}
