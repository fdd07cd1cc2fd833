//! The state of a job, whatever its result type.

use std::sync::Arc;

use cancel_device::control::Status;
use cancel_device::type_tag::TypeTag;

use super::timeline::{Timeline, Work};
use crate::blocks::Claim;
use crate::doorbell::{Bell, Ring};
use crate::kernel::{Loaded, Signature};
use crate::pool::{Hold, Pool, Slot};
use crate::signal::Signal;
use crate::{Error, Result, StopAt};

pub struct Run {
    pub signal: Arc<Signal>,
    pub result: TypeTag,
    pub(super) result_bytes: usize,
    /// `None` for the default.
    pub interval_ns: Option<u32>,
    pub uses_doorbell: bool,
    /// From the first launch on.
    pub slot: Option<Arc<Slot>>,
    /// Those with launches that may not have ended.
    pub(super) timelines: Vec<Timeline>,
    /// Held while there are any.
    pub(super) hold: Option<Hold>,
    /// The ledgers that those launches write to.
    pub(super) claims: Vec<Claim>,
    pub launched: Launched,
    /// The launches go into a graph, and do not run.
    pub capturing: bool,
    /// It has queued a graph or other work that runs whatever becomes of the job.
    pub has_plain_work: bool,
    /// The poll at which a test wants it stopped, and how many launches are still to come before that one.
    pub stop_at: Option<Box<StopAt>>,
    /// It will not be dropped on an executor's thread, as far as is known.
    pub(super) may_block: bool,
    /// A launch was left out because the job had stopped.
    pub(super) skipped: bool,
    /// What ended the launches, other than themselves.
    pub(super) fault: Option<Box<Error>>,
    /// The user has been told of the job's failure, if it has one.
    pub(super) is_reported: bool,
}

/// What a job knows of its launches. A graph hands it on to each replay.
#[derive(Clone, Default)]
pub struct Launched {
    /// By the number that a failure gives. They keep their modules loaded.
    pub kernels: Vec<Arc<Loaded>>,
    /// The job's bell, and the tables in which its kernels read it.
    pub bell: Option<Arc<Bell>>,
    /// The whole steps among them, and the stream that they are on.
    pub steps: u32,
    pub step_queue: Option<usize>,
    /// The stream of the cooperative ones, which share a workspace.
    pub cooperative_queue: Option<usize>,
}

impl Launched {
    /// What a replay of all its kernels is like.
    pub fn work(&self) -> Work {
        Work {
            may_need_cancel: self.has(|kernel| kernel.polls),
            counts_progress: self.has(|kernel| kernel.may_report_progress),
        }
    }

    pub fn has(&self, wanted: impl Fn(&Signature) -> bool) -> bool {
        self.kernels.iter().any(|kernel| wanted(&kernel.signature))
    }
}

impl Run {
    pub fn new(signal: Arc<Signal>, result: TypeTag, result_bytes: usize) -> Self {
        Self {
            signal,
            result,
            result_bytes,
            interval_ns: None,
            uses_doorbell: true,
            slot: None,
            timelines: Vec::new(),
            hold: None,
            claims: Vec::new(),
            launched: Launched::default(),
            capturing: false,
            has_plain_work: false,
            stop_at: None,
            may_block: true,
            skipped: false,
            fault: None,
            is_reported: false,
        }
    }

    pub fn status(&self) -> Status {
        self.slot
            .as_ref()
            .map(|slot| slot.record.status())
            .unwrap_or_default()
    }

    pub fn attach(&mut self, slot: Arc<Slot>) {
        let bell = self
            .launched
            .bell
            .clone()
            .filter(|_| self.uses_doorbell && !self.capturing);
        self.signal
            .attach(&slot, bell.map(|bell| Ring::new(bell, slot.signal_copy())));
        self.slot = Some(slot);
    }

    /// The job's slot, which it takes from the pool of its first kernel.
    pub(super) fn slot_in(&mut self, pool: &Arc<Pool>) -> Result<Arc<Slot>> {
        let slot = match &self.slot {
            Some(slot) => slot.clone(),
            None => Arc::new(Slot::take(pool, self.result_bytes)?),
        };
        if !Arc::ptr_eq(&slot.pool, pool) {
            return Err(Error::invalid(
                "a job stays in one context: make a job for each, and give them one token or `Race`",
            ));
        }
        if self.slot.is_none() {
            self.launched.bell = pool.device.doorbell().map(Bell::take);
            self.attach(slot.clone());
        }
        Ok(slot)
    }

    /// Tells whether the job has stopped, so that the launch at hand is left out.
    pub fn skips(&mut self) -> bool {
        let stopped = !self.capturing && (self.signal.cause().is_some() || self.status().cut != 0);
        self.skipped |= stopped;
        stopped
    }
}
