//! Lets the host check that a job and its kernel agree on the result's type.

use crate::control::MAX_RESULT;

/// A type's size and its name without module paths, which differ between crates and targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeTag {
    pub size: usize,
    /// The start of the name, padded with zeros.
    pub name: [u8; 64],
}

impl TypeTag {
    /// The tag of `T`, whose full name is `path`.
    pub const fn new<T>(path: &str) -> Self {
        const {
            assert!(
                size_of::<T>() <= MAX_RESULT && align_of::<T>() <= 128,
                "a result is at most 4096 bytes, aligned to at most 128: \
                 write a larger answer to a buffer and call `finish!()`"
            );
        }
        let path = path.as_bytes();
        let mut name = [0; 64];
        let (mut from, mut to, mut segment) = (0, 0, 0);
        while from < path.len() {
            let byte = path[from];
            from += 1;
            if byte == b':' {
                to = segment;
                continue;
            }
            if to < name.len() {
                name[to] = byte;
            }
            to += 1;
            if byte.is_ascii() && !byte.is_ascii_alphanumeric() && byte != b'_' {
                segment = to;
            }
        }
        while to < name.len() {
            name[to] = 0;
            to += 1;
        }
        let size = size_of::<T>();
        Self { size, name }
    }

    /// The tag of `T`.
    pub fn of<T>() -> Self {
        Self::new::<T>(core::any::type_name::<T>())
    }

    /// Four bytes of the name, as a number that fits in a mark.
    pub const fn word(&self, index: usize) -> u32 {
        u32::from_le_bytes(self.name.as_chunks().0[index])
    }
}

impl core::fmt::Display for TypeTag {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let name = self.name.utf8_chunks().next().map_or("", |c| c.valid());
        write!(f, "`{}` ({} bytes)", name.trim_end_matches('\0'), self.size)
    }
}
