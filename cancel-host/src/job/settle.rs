//! Waits for the end of a job's launches, and works out the outcome.

use std::time::Instant;

use cancel_device::Pod;
use cancel_device::control::FailureSite;

use super::Run;
use super::pending::Pending;
use super::timeline::Stage;
use crate::blocks::Claim;
use crate::pool::Chores;
use crate::{Cause, Error, Failure, Outcome, Result, Stop, background};

/// What the thread that waits for a job does meanwhile.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Waiter {
    /// It rings the doorbell for a stop.
    Rings,
    /// It may be an executor's thread, so it makes no call that could block.
    OnlyLooks,
}

impl Run {
    fn check_runs(&self) -> Result<()> {
        if self.capturing {
            return Err(Error::invalid(
                "a capture runs nothing: wait for a job that replays the graph",
            ));
        }
        Ok(())
    }

    /// All launches so far.
    pub(super) fn pending(&self) -> Result<Pending> {
        self.check_runs()?;
        Ok(Pending {
            timelines: self.timelines.clone(),
            ..self.none_pending()
        })
    }

    fn none_pending(&self) -> Pending {
        Pending {
            timelines: Vec::new(),
            signal: self.signal.clone(),
            may_be_void: !self.has_plain_work,
        }
    }

    fn note_fault(&mut self, error: Error) {
        self.fault.get_or_insert_with(|| Box::new(error));
        if let Some(slot) = &self.slot {
            slot.retire();
        }
    }

    /// The error to give for a launch that failed. A launch may be the first to learn that a kernel
    /// has lost the context, and then tells what a wait would.
    pub fn explain(&mut self, error: Error) -> Error {
        if !error.loses_context() {
            return error;
        }
        self.note_fault(error.clone());
        self.is_reported = true;
        self.settle(Waiter::OnlyLooks).err().unwrap_or(error)
    }

    /// Blocks until all launches are over.
    pub(super) fn join(&mut self, waiter: Waiter) {
        let Some(slot) = self.slot.clone().filter(|_| !self.timelines.is_empty()) else {
            return;
        };
        let (looker, mut timelines, mut void) = (
            self.none_pending(),
            std::mem::take(&mut self.timelines),
            Vec::new(),
        );
        let mut is_over = || {
            timelines.retain(|timeline| {
                match looker.stage(timeline) {
                    Stage::Running => return true,
                    Stage::Void => void.push(timeline.clone()),
                    Stage::Ended(Ok(())) => {}
                    Stage::Ended(Err(error)) => self.note_fault(error),
                }
                slot.note_progress(timeline.progress());
                false
            });
            timelines.is_empty()
        };
        match waiter {
            Waiter::Rings => looker.signal.spin_until(is_over),
            Waiter::OnlyLooks => {
                while !is_over() {
                    // The thread that rings may need this core.
                    std::thread::yield_now();
                }
            }
        }
        self.signal.see_progress(slot.progress());
        if let Some(tick) = slot.record.take_tick() {
            slot.pool.clock.note(tick, Instant::now());
        }
        if !void.is_empty() {
            self.abandon(Pending {
                timelines: void,
                may_be_void: false,
                ..looker
            });
        }
        for claim in self.claims.drain(..) {
            claim.end(self.fault.is_none());
        }
        self.hold = None;
    }

    /// Hands the launches that will end at their entry to the background thread, which keeps alive the
    /// memory that their entry polls touch.
    fn abandon(&mut self, void: Pending) {
        self.skipped = true;
        let claims = std::mem::take(&mut self.claims);
        claims.iter().for_each(Claim::abandon);
        let (kept, mut is_sound) = (
            (self.slot.clone(), self.launched.clone(), self.hold.take()),
            self.fault.is_none(),
        );
        background::spawn(async move {
            void.over_at_leisure().await;
            is_sound &= void
                .timelines
                .iter()
                .all(|timeline| matches!(void.stage(timeline), Stage::Ended(Ok(()))));
            claims.into_iter().for_each(|claim| claim.end(is_sound));
            if let Some(slot) = kept.0.as_ref().filter(|_| !is_sound) {
                slot.retire();
            }
            drop((void, kept));
        });
    }

    /// Blocks until all launches are over, and ranks what happened in them.
    pub(super) fn settle(&mut self, waiter: Waiter) -> Result<()> {
        self.join(waiter);
        let Some(slot) = &self.slot else {
            return self.fault.as_deref().cloned().map_or(Ok(()), Err);
        };
        let status = slot.record.status();
        // SAFETY: the launches are over.
        let [failed, aborted] = &unsafe { slot.record.failure_sites() };
        let failure = |place: &FailureSite| {
            let kernel = self.launched.kernels.get(place.kernel as usize);
            Failure::at(place, kernel.map_or("?", |kernel| &kernel.signature.name))
        };
        match self.fault.as_deref() {
            Some(fault) if fault.is_trap() && status.aborted != 0 => {
                Err(Error::Aborted(failure(aborted)))
            }
            Some(fault) => Err(fault.clone()),
            None if status.failed != 0 => Err(Error::Failed(failure(failed))),
            None => Ok(()),
        }
    }

    pub(super) fn outcome<T: Pod>(&mut self, waiter: Waiter) -> Result<Outcome<T>> {
        self.check_runs()?;
        let settled = self.settle(waiter);
        self.is_reported = settled.is_err();
        settled.inspect_err(|error| tracing::debug!(%error, "job failed"))?;
        let status = self.status();
        let cancelled = status.cut != 0 || self.skipped;
        tracing::debug!(found = status.found != 0, cut = cancelled, "job settled");
        match (&self.slot, status.found.checked_sub(1)) {
            (Some(slot), Some(size)) if size as usize == size_of::<T>() => {
                // SAFETY: the launches are over.
                let value = unsafe { slot.record.value() };
                Ok(Outcome::Found(bytemuck::pod_read_unaligned(
                    &value[..size_of::<T>()],
                )))
            }
            (_, Some(_)) => Err(Error::ResultType {
                kernel: "a bare `finish!()`".into(),
                job: self.result.to_string(),
            }),
            _ if cancelled => {
                let cause = self.signal.cause().unwrap_or(Cause::Injected);
                Ok(Outcome::Cancelled(Stop {
                    cause,
                    steps: status.steps,
                }))
            }
            _ => Ok(Outcome::Completed),
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if !self.timelines.is_empty() {
            self.signal.raise(Cause::Requested);
        }
        let chores = self.slot.as_ref().map(|slot| slot.pool.chores.clone());
        // The job may be the last to hold a module.
        let hold = chores.as_ref().map(Chores::hold);
        let unread = self
            .settle(Waiter::OnlyLooks)
            .err()
            .filter(|_| !self.is_reported);
        self.signal.release();
        drop((self.slot.take(), std::mem::take(&mut self.launched), hold));
        chores
            .filter(|_| self.may_block)
            .inspect(|chores| chores.linger());
        if let Some(error) = unread {
            if tracing::enabled!(tracing::Level::ERROR) {
                tracing::error!(%error, "a job failed, and nobody waited for it");
            } else {
                eprintln!("cancel-host: a job failed, and nobody waited for it: {error}");
            }
        }
    }
}
