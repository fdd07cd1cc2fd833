//! The end of a job's launches, and what they came to.

use std::sync::Arc;

use cancel_device::Pod;
use cancel_device::control::FailureSite;

use super::Run;
use crate::backend::Fence;
use crate::{Cause, Error, Failure, Outcome, Result, Stop};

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

    /// The fences behind all launches so far.
    pub(super) fn fences(&self) -> Result<Vec<Arc<dyn Fence>>> {
        self.check_runs()?;
        Ok(self
            .lanes
            .iter()
            .filter_map(|lane| lane.seal().ok())
            .collect())
    }

    fn note_fault(&mut self, error: Error) {
        self.fault.get_or_insert(error);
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
        self.told = true;
        self.settle(Waiter::OnlyLooks).err().unwrap_or(error)
    }

    /// Blocks until all launches have ended.
    pub(super) fn join(&mut self, waiter: Waiter) {
        let (signal, lanes) = (self.signal.clone(), std::mem::take(&mut self.lanes));
        // All are sealed before any is waited for, so that none waits for later work.
        let mut fences = None;
        let mut is_over = || {
            let fences: &mut Vec<_> =
                fences.get_or_insert_with(|| lanes.iter().map(|lane| lane.seal()).collect());
            fences.retain(|fence| {
                let passed = fence.clone().and_then(|fence| fence.is_passed());
                passed.inspect_err(|error| self.note_fault(error.clone())) == Ok(false)
            });
            fences.is_empty()
        };
        match waiter {
            Waiter::Rings if !lanes.is_empty() => signal.spin_until(is_over),
            _ => while !is_over() {},
        }
        for claim in self.claims.drain(..) {
            claim.end(self.fault.is_none());
        }
    }

    /// Blocks until all launches have ended, and ranks what happened in them.
    pub(super) fn settle(&mut self, waiter: Waiter) -> Result<()> {
        self.join(waiter);
        let Some(slot) = self.slot.clone() else {
            return self.fault.clone().map_or(Ok(()), Err);
        };
        if std::mem::take(&mut self.unsettled)
            && self.launched.has(|signature| signature.may_report_progress)
            && self.fault.is_none()
        {
            match slot.read_progress() {
                Ok(count) => self.signal.see_progress(count),
                Err(error) => self.note_fault(error),
            }
        }
        let status = slot.record().status();
        // SAFETY: the launches have ended.
        let verdicts = unsafe { slot.record().verdicts() };
        let failure = |place: &FailureSite| {
            let kernel = self.launched.kernels.get(place.kernel as usize);
            Failure::at(place, kernel.map_or("?", |kernel| &kernel.signature.name))
        };
        match &self.fault {
            Some(fault) if fault.is_trap() && status.aborted != 0 => {
                Err(Error::Aborted(failure(&verdicts.abort)))
            }
            Some(fault) => Err(fault.clone()),
            None if status.failed != 0 => Err(Error::Failed(failure(&verdicts.failure))),
            None => Ok(()),
        }
    }

    pub(super) fn outcome<T: Pod>(&mut self) -> Result<Outcome<T>> {
        self.check_runs()?;
        let settled = self.settle(Waiter::Rings);
        self.told = settled.is_err();
        settled.inspect_err(|error| tracing::debug!(%error, "job failed"))?;
        let status = self.status();
        let cancelled = status.cut != 0 || self.skipped;
        tracing::debug!(found = status.found != 0, cut = cancelled, "job settled");
        match (&self.slot, status.found.checked_sub(1)) {
            (Some(slot), Some(size)) if size as usize == size_of::<T>() => {
                // SAFETY: the launches have ended.
                let value = &unsafe { slot.record().verdicts() }.value.0;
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
        if !self.lanes.is_empty() {
            self.signal.raise(Cause::Requested);
        }
        let unread = self.settle(Waiter::OnlyLooks).err().filter(|_| !self.told);
        self.signal.release();
        if let Some(error) = unread {
            if tracing::enabled!(tracing::Level::ERROR) {
                tracing::error!(%error, "a job failed, and nobody waited for it");
            } else {
                eprintln!("cancel-host: a job failed, and nobody waited for it: {error}");
            }
        }
    }
}
