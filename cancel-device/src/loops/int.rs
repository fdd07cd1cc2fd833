//! The arithmetic that strips need, for every primitive integer.

pub trait Int: Copy + Ord {
    const ONE: Self;
    /// Wraps.
    fn plus(self, other: Self) -> Self;
    /// Wraps.
    fn minus(self, other: Self) -> Self;
    /// How far it is above `other`, which must be by less than 2^32.
    fn above(self, other: Self) -> u32;
    /// `count` more than `self`, but no more than `end`, which is not below `self`.
    fn toward(self, end: Self, count: u32) -> Self;
    /// A bound, at most `end`, that `self` reaches within `count` steps and without wrapping.
    /// If the step does not go up there is none, and this is the least value.
    fn bound(self, end: Self, step: Self, count: u32) -> Self;
}

macro_rules! int {
    ($($type:ty: $unsigned:ty),*) => {$(
        impl Int for $type {
            const ONE: Self = 1;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            #[inline(always)]
            fn above(self, other: Self) -> u32 {
                self.wrapping_sub(other) as $unsigned as u32
            }

            #[inline(always)]
            fn toward(self, end: Self, count: u32) -> Self {
                let room = end.wrapping_sub(self) as $unsigned;
                let count = <$unsigned>::try_from(count).unwrap_or(<$unsigned>::MAX);
                if room <= count { end } else { self.wrapping_add(count as Self) }
            }

            #[inline(always)]
            fn bound(self, end: Self, step: Self, count: u32) -> Self {
                if step < 1 {
                    return Self::MIN;
                }
                // A sum that wraps makes the strip shorter, which is harmless.
                let reach = self.wrapping_add(step.wrapping_mul(count as Self));
                reach.min(end.min(Self::MAX - step))
            }
        }
    )*};
}

int!(u8: u8, u16: u16, u32: u32, u64: u64, u128: u128, usize: usize);
int!(i8: u8, i16: u16, i32: u32, i64: u64, i128: u128, isize: usize);
