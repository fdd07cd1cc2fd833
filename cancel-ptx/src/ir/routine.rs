//! The functions of the slow path, by the names under which a kernel calls them.

use super::PREFIX;

/// A function of the slow path. `slow-path/src/lib.rs` says what each does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Routine {
    Leave,
    EnterWarp,
    BlockStarts,
    Poll,
    PollForBlock,
    SweepPoll,
    QuickPoll,
    QuickPollForBlock,
    FinishPoll,
    PollByAddress,
    HeedBell,
    AfterShortBarrier,
    AfterShortUnalignedBarrier,
    AfterShortBallot,
    CountedBarrier,
}

const NAMES: [(Routine, &str); 15] = [
    (Routine::Leave, "leave"),
    (Routine::EnterWarp, "enter_warp"),
    (Routine::BlockStarts, "block_starts"),
    (Routine::Poll, "poll"),
    (Routine::PollForBlock, "poll_for_block"),
    (Routine::SweepPoll, "sweep_poll"),
    (Routine::QuickPoll, "quick_poll"),
    (Routine::QuickPollForBlock, "quick_poll_for_block"),
    (Routine::FinishPoll, "finish_poll"),
    (Routine::PollByAddress, "poll_by_address"),
    (Routine::HeedBell, "heed_bell"),
    (Routine::AfterShortBarrier, "after_short_barrier"),
    (
        Routine::AfterShortUnalignedBarrier,
        "after_short_unaligned_barrier",
    ),
    (Routine::AfterShortBallot, "after_short_ballot"),
    (Routine::CountedBarrier, "counted_barrier"),
];

impl Routine {
    /// The routine of this symbol, or of which it names a [copy](Self::symbol_of_copy).
    pub fn named(symbol: &str) -> Option<Self> {
        let name = symbol.strip_prefix(PREFIX)?.split('$').next()?;
        NAMES
            .iter()
            .find(|(_, known)| *known == name)
            .map(|&(routine, _)| routine)
    }

    pub fn symbol(self) -> String {
        format!("{PREFIX}{}", NAMES[self as usize].1)
    }

    pub fn symbol_of_copy(self, number: usize) -> String {
        format!("{}${number}", self.symbol())
    }

    /// The routine that it calls, which comes before it in their order.
    pub fn callee(self) -> Option<Self> {
        (self == Self::PollByAddress).then_some(Self::FinishPoll)
    }

    pub fn polls(self) -> bool {
        self.is_quick_poll() || self.is_whole_poll() || self == Self::PollByAddress
    }

    /// Whether it answers 1 if the thread must leave, and otherwise 0.
    pub fn is_whole_poll(self) -> bool {
        matches!(self, Self::Poll | Self::PollForBlock | Self::SweepPoll)
    }

    /// Whether it is the first half of a gate's poll.
    pub fn is_quick_poll(self) -> bool {
        matches!(self, Self::QuickPoll | Self::QuickPollForBlock)
    }

    /// What stands for a routine that polls, under the `block` option.
    pub fn for_block(self) -> Option<Self> {
        match self {
            Self::Poll => Some(Self::PollForBlock),
            Self::QuickPoll => Some(Self::QuickPollForBlock),
            _ => None,
        }
    }

    pub fn is_for_block(self) -> bool {
        matches!(self, Self::PollForBlock | Self::QuickPollForBlock)
    }

    /// Whether it asks if a thread of the block was cut.
    pub fn looks_for_cuts(self) -> bool {
        self >= Self::AfterShortBarrier
    }
}
