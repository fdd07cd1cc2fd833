//! Who has which bell. There are few, so jobs share them when many run at once.

use std::sync::{Arc, Weak};

use cancel_device::control::BELLS;
use parking_lot::Mutex;

use super::{Doorbell, Receipt, Table, Write};

/// This one is never rung. A job gets it if all the others are ringing.
const MUTE: usize = 0;
/// With fewer than this many silent, the others are silenced without waiting for the next ring.
const FEW: usize = BELLS / 4;

pub(super) struct Bells {
    all: [State; BELLS],
    /// The one that was given out last. They take turns, so that each has long been silent.
    last: usize,
}

#[derive(Default)]
struct State {
    users: usize,
    /// How many of them have rung it, and are still running.
    ringing: usize,
    /// Where jobs that have ended rang it, and with which sending.
    unsilenced: Vec<(Arc<Table>, Receipt)>,
}

impl State {
    fn is_silent(&self) -> bool {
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

/// A job's or a graph's hold on a bell.
pub struct Bell {
    pub(super) doorbell: Arc<Doorbell>,
    number: usize,
    /// Those in which its kernels read it.
    tables: Mutex<Vec<Arc<Table>>>,
}

impl Bell {
    pub fn take(doorbell: &Arc<Doorbell>) -> Arc<Self> {
        let mut bells = doorbell.bells.lock();
        let in_turn = (1..=BELLS).map(|step| (bells.last + step) % BELLS);
        let mut silent = in_turn.filter(|&number| number != MUTE && bells.all[number].is_silent());
        let unused = silent.clone().find(|&number| bells.all[number].users == 0);
        let number = unused.or_else(|| silent.next()).unwrap_or(MUTE);
        bells.last = number;
        bells.all[number].users += 1;
        Arc::new(Self {
            doorbell: doorbell.clone(),
            number,
            tables: Mutex::default(),
        })
    }

    /// Its place in a table, in bytes.
    pub fn offset(&self) -> u32 {
        4 * self.number as u32
    }

    pub fn add_table(&self, table: &Arc<Table>) {
        let mut tables = self.tables.lock();
        if self.number != MUTE && !tables.iter().any(|known| Arc::ptr_eq(known, table)) {
            tables.push(table.clone());
        }
    }

    /// Counts it as ringing, and gives its tables.
    pub(super) fn begin_ringing(&self) -> Vec<Arc<Table>> {
        self.doorbell.bells.lock().all[self.number].ringing += 1;
        self.tables.lock().clone()
    }

    pub(super) fn words(&self, tables: &[Arc<Table>]) -> Vec<u64> {
        tables
            .iter()
            .filter_map(|table| table.word(self.number))
            .collect()
    }

    /// The job has ended. `rung` has where its ring went.
    pub(super) fn end_ringing(&self, rung: impl Iterator<Item = (Arc<Table>, Receipt)>) {
        let mut bells = self.doorbell.bells.lock();
        bells.all[self.number].ringing -= 1;
        bells.all[self.number].unsilenced.extend(rung);
    }

    /// The words that the caller must set to zero before a kernel reads this bell again.
    pub fn take_unsilenced(&self) -> Vec<u64> {
        let mut bells = self.doorbell.bells.lock();
        let bell = &mut bells.all[self.number];
        let tables = self.tables.lock();
        let is_own = |table: &Arc<Table>| {
            bell.ringing == 0 && tables.iter().any(|own| Arc::ptr_eq(own, table))
        };
        let own = bell.unsilenced.extract_if(.., |(table, _)| is_own(table));
        own.filter_map(|(table, _)| table.word(self.number))
            .collect()
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        let mut bells = self.doorbell.bells.lock();
        let bell = &mut bells.all[self.number];
        bell.users -= 1;
        if !bell.unsilenced.is_empty() && bells.is_silence_urgent() {
            let _ = self.doorbell.ringer.send(Weak::new());
        }
    }
}
