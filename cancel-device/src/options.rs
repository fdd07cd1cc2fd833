//! What the user chose in the attributes. A mark holds only numbers, so each choice has one.

bitflags::bitflags! {
    /// The options of `#[cancellable]`.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct KernelOptions: u32 {
        /// `block`
        const BLOCK = 1;
        /// `report`, and whatever implies it.
        const REPORT = 2;
        /// `repeatable`
        const REPEATABLE = 4;
        /// `stop = between_blocks`
        const BETWEEN_BLOCKS = 8;
        /// `stop = between_launches`
        const BETWEEN_LAUNCHES = 16;
        /// Not one that users give: the kernel's own body has a `#[no_poll]` or an `#[on_cut]`.
        const HAS_NO_POLL = 32;
    }
}

impl KernelOptions {
    /// Whether a launch can be resumed.
    #[inline(always)]
    pub const fn is_resumable(self) -> bool {
        self.intersects(Self::REPEATABLE.union(Self::BETWEEN_BLOCKS))
    }

    /// Whether a block that has started is never cut.
    #[inline(always)]
    pub const fn runs_whole(self) -> bool {
        self.intersects(Self::BETWEEN_BLOCKS.union(Self::BETWEEN_LAUNCHES))
    }
}

impl From<u32> for KernelOptions {
    #[inline(always)]
    fn from(bits: u32) -> Self {
        Self::from_bits_retain(bits)
    }
}

/// Who is cut together at the head of an `#[on_cut]` loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CutBy {
    /// The block if each iteration has a barrier, and otherwise each thread.
    Barriers,
    /// `thread =>`
    Thread,
    /// `block =>`
    Block,
}

impl CutBy {
    /// The choice that `as u32` made the lowest two bits of `number`.
    #[inline(always)]
    pub const fn from_low_bits(number: u32) -> Self {
        match number & 3 {
            0 => Self::Barriers,
            1 => Self::Thread,
            _ => Self::Block,
        }
    }
}
