//! The doorbell's bookkeeping, over a wire that leads to a map.

use std::collections::HashMap;
use std::sync::Arc;

use cancel_device::control::BELLS;

use parking_lot::Mutex;

use super::*;
use crate::Result;

const TABLE: u64 = 0x1000;
const JOB_WORD: u64 = 8;

/// Each write that was sent, in order. All arrive at once.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<Write>>>);

impl Wire for Log {
    fn send(&mut self, writes: &[Write]) -> Result<Receipt> {
        self.0.lock().extend(writes);
        Ok((0, 1))
    }

    fn has_arrived(&self, _: Receipt) -> bool {
        true
    }

    fn drain(&mut self) {}
}

struct Rig {
    log: Log,
    doorbell: Arc<Doorbell>,
    table: Arc<Table>,
}

impl Rig {
    fn new() -> Self {
        let log = Log::default();
        let doorbell = Doorbell::new(Box::new(log.clone()));
        let table = doorbell.table_at(TABLE);
        Self {
            log,
            doorbell,
            table,
        }
    }

    /// A running job's ring, and its bell's address.
    fn job(&self) -> (Arc<Ring>, u64) {
        let bell = Bell::take(&self.doorbell);
        bell.add_table(&self.table);
        let address = TABLE + u64::from(bell.offset());
        let signal_copy = SignalCopy {
            write: (JOB_WORD, 1),
            _memory: Arc::new(()),
        };
        (Ring::new(bell, signal_copy), address)
    }

    /// Returns once `count` writes have been sent, by whichever thread.
    fn wait_for(&self, count: usize) -> Vec<Write> {
        while self.log.0.lock().len() < count {
            std::thread::yield_now();
        }
        self.log.0.lock().clone()
    }
}

/// As a thread does that cancels a job while another waits for it.
fn ring_from_a_wait(ring: &Arc<Ring>) {
    ring.want(true);
    ring.send_if_wanted();
}

#[test]
fn ring_is_sent_once_with_the_signals_copy_first() {
    let rig = Rig::new();
    let (ring, bell) = rig.job();
    ring.send_if_wanted();
    assert_eq!(rig.wait_for(0), []);
    ring_from_a_wait(&ring);
    ring.send_if_wanted();
    assert_eq!(rig.wait_for(0), [(JOB_WORD, 1), (bell, u32::MAX)]);
}

#[test]
fn ring_that_nobody_waits_for_is_sent_in_the_background() {
    let rig = Rig::new();
    let (ring, bell) = rig.job();
    ring.want(false);
    assert_eq!(rig.wait_for(2)[1], (bell, u32::MAX));
}

#[test]
fn job_never_starts_with_a_bell_that_is_ringing() {
    let rig = Rig::new();
    for _ in 0..10 * BELLS {
        let (ring, bell) = rig.job();
        let words = {
            // No write is under way while the wire is held.
            let _wire = rig.doorbell.wire.lock();
            HashMap::<_, _>::from_iter(rig.wait_for(0))
        };
        assert_ne!(words.get(&bell), Some(&u32::MAX));
        ring_from_a_wait(&ring);
    }
}

#[test]
fn nothing_is_written_to_a_module_that_is_gone() {
    let rig = Rig::new();
    let (ring, _) = rig.job();
    rig.table.close();
    ring_from_a_wait(&ring);
    assert_eq!(rig.wait_for(0), [(JOB_WORD, 1)]);
}
