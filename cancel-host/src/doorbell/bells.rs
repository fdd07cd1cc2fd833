//! Who has which bell. There are few, so jobs share them when many run at once.

use std::sync::Arc;

use cancel_device::control::BELLS;

use super::table::Table;
use super::wire::{Receipt, Write};

/// This one is never rung. A job gets it if all the others are ringing.
pub(super) const MUTE: usize = 0;
/// With fewer than this many silent, the others are silenced without waiting for the next ring.
const FEW: usize = BELLS / 4;

pub(super) struct Bells {
    pub all: [State; BELLS],
    /// The one that was given out last. They take turns, so that each has long been silent.
    pub last: usize,
}

#[derive(Default)]
pub(super) struct State {
    pub users: usize,
    /// How many of them have rung it, and are still running.
    pub ringing: usize,
    /// Where jobs that have ended rang it, and the receipt of each ring.
    pub unsilenced: Vec<(Arc<Table>, Receipt)>,
}

impl State {
    pub fn is_silent(&self) -> bool {
        self.ringing == 0 && self.unsilenced.is_empty()
    }
}

impl Default for Bells {
    fn default() -> Self {
        Self {
            all: std::array::from_fn(|_| State::default()),
            last: MUTE,
        }
    }
}

impl Bells {
    /// The writes that silence each bell whose rings have `arrived`, and which no job needs ringing.
    pub fn silence(&mut self, has_arrived: impl Fn(Receipt) -> bool) -> Vec<Write> {
        let mut writes = Vec::new();
        for (number, bell) in self.all.iter_mut().enumerate() {
            if bell.ringing == 0
                && bell
                    .unsilenced
                    .iter()
                    .all(|&(_, receipt)| has_arrived(receipt))
            {
                let words = bell
                    .unsilenced
                    .drain(..)
                    .filter_map(|(table, _)| table.word(number));
                writes.extend(words.map(|word| (word, 0)));
            }
        }
        writes.sort_unstable();
        writes.dedup();
        writes
    }

    /// Whether a bell that could be silenced slows a job down, or soon will.
    pub fn is_silence_urgent(&self) -> bool {
        let are_few = self.all.iter().filter(|bell| bell.is_silent()).count() < FEW;
        let mut idle = self
            .all
            .iter()
            .filter(|bell| bell.ringing == 0 && !bell.unsilenced.is_empty());
        idle.any(|bell| are_few || bell.users > 0)
    }
}
