//! One job's bell.

use std::sync::Arc;

use cancel_device::control::BELLS;
use parking_lot::Mutex;

use super::bells::MUTE;
use super::sender::Doorbell;
use super::table::Table;
use super::wire::Receipt;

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
            tables.reserve_exact(1);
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
            let _ = self.doorbell.ringer.send(None);
        }
    }
}
