//! A record of what a thread did.

use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash, Hasher};

/// Something that a thread did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It evaluated something with this hash.
    Value(u64),
    /// It dropped the [`Guard`] with this number.
    Drop(u32),
}

/// The effects of a thread, in their order.
#[derive(Debug, Default)]
pub struct Trace(RefCell<Vec<Effect>>);

impl Trace {
    /// Records a value.
    pub fn write<T: Hash>(&self, value: T) {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        self.0.borrow_mut().push(Effect::Value(hasher.finish()));
    }

    /// Records a value and returns it.
    pub fn pass<T: Hash>(&self, value: T) -> T {
        self.write(&value);
        value
    }

    /// True about once in so many calls, as the trace so far decides. It is recorded.
    pub fn is_lucky(&self, once_in: u32) -> bool {
        self.pass((self.len().wrapping_mul(0x9e37_79b1) >> 16).is_multiple_of(once_in))
    }

    /// The number of effects so far.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> u32 {
        self.0.borrow().len() as u32
    }

    /// The effects that `code` has.
    pub fn of(code: impl FnOnce(&Self)) -> Vec<Effect> {
        let trace = Self::default();
        code(&trace);
        trace.0.into_inner()
    }
}

/// Records its number when it is dropped.
#[derive(Debug)]
pub struct Guard<'a>(pub &'a Trace, pub u32);

impl Guard<'_> {
    /// Its number, recorded.
    pub fn get(&self) -> u32 {
        self.0.pass(self.1)
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.0.0.borrow_mut().push(Effect::Drop(self.1));
    }
}
