//! Sizes of loops with constant bounds. The optimizer folds all of this away.

/// How many iterations a nest of constant loops runs, or that it is too long to leave unpolled.
#[derive(Clone, Copy)]
pub struct Work(u32);

impl Work {
    /// Straight code.
    pub const NONE: Self = Self(0);
    /// The most iterations of one short loop: enough for the rounds of SHA-512.
    const LOOP: i128 = 80;
    /// The most iterations of a short nest.
    const NEST: u32 = 1024;

    /// This work, as the body of a loop of `count` iterations. A count below one is taken for long,
    /// since a bound near `u128::MAX` turns into one.
    #[inline(always)]
    #[must_use]
    pub const fn times(self, count: i128) -> Self {
        match count {
            1..=Self::LOOP => Self(self.0.saturating_add(1).saturating_mul(count as u32)),
            _ => Self(u32::MAX),
        }
    }

    /// This work, and then `next`.
    #[inline(always)]
    #[must_use]
    pub const fn then(self, next: Self) -> Self {
        Self(self.0.saturating_add(next.0))
    }

    /// Whether it runs without a poll.
    #[inline(always)]
    pub const fn is_short(self) -> bool {
        self.0 <= Self::NEST
    }
}
