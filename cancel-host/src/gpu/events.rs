//! Tells when a launch may begin, by an event before it, and when it has ended, by a marker after it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::bindings::{self, Raw};
use super::context::Context;
use super::driver::{Handle, check, cuda, cuda_get, driver};
use crate::Result;
use crate::backend::Span;
use crate::pool::Marker;

/// So many idle events are kept after a peak.
const KEPT: usize = 1024;

/// Events are reused, since creating one takes as long as a launch.
pub struct Events {
    context: Context,
    idle: Mutex<Vec<Handle>>,
}

struct Bracket {
    before: Handle,
    after: Marker,
    /// Whether the marker could be queued.
    marking: Result<()>,
    home: Arc<Events>,
}

impl Events {
    pub fn new(context: Context) -> Arc<Self> {
        Arc::new(Self {
            context,
            idle: Mutex::default(),
        })
    }

    /// Queues an event before `work`, and `marker` after it.
    ///
    /// The end is not an event, because recording one blocks while another thread frees memory or loads a
    /// module. That thread waits for the new kernel, which only this one may be about to cancel.
    ///
    /// # Safety
    /// `stream` must be alive.
    pub unsafe fn around(
        self: &Arc<Self>,
        stream: Raw,
        marker: Marker,
        work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Arc<dyn Span>> {
        let idle = self.idle.lock().pop();
        // SAFETY: the events are this context's, and the caller's promise.
        self.context.with(|| unsafe {
            let create = || {
                cuda_get!(
                    "creating an event",
                    cuEventCreate(bindings::EVENT_DISABLE_TIMING)
                )
                .map(Handle)
            };
            let (address, number) = (marker.address(), marker.number);
            let mut bracket = Bracket {
                before: idle.map_or_else(create, Ok)?,
                after: marker,
                marking: Ok(()),
                home: self.clone(),
            };
            cuda!("launching", cuEventRecord(bracket.before.0, stream))?;
            work()?;
            // With no flags, the stream's earlier writes are visible before this one.
            bracket.marking = cuda!(
                "running the job",
                cuStreamWriteValue32_v2(stream, address, number, 0)
            );
            // Windows holds launches back until somebody asks about them.
            if cfg!(windows) {
                let _ = bracket.has_begun();
            }
            Ok(Arc::new(bracket) as _)
        })
    }

    pub fn has_surplus(&self) -> bool {
        self.idle.lock().len() > 2 * KEPT
    }

    pub fn trim(&self) {
        self.destroy_all_but(KEPT);
    }

    fn destroy_all_but(&self, kept: usize) {
        let surplus = {
            let mut idle = self.idle.lock();
            let kept = kept.min(idle.len());
            let surplus = idle.split_off(kept);
            idle.shrink_to_fit();
            surplus
        };
        // SAFETY: the events are ours.
        let _ = self.context.with(|| unsafe {
            surplus
                .iter()
                .try_for_each(|event| cuda!("destroying", cuEventDestroy_v2(event.0)))
        });
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.destroy_all_but(0);
    }
}

impl Span for Bracket {
    fn has_begun(&self) -> Result<bool> {
        // SAFETY: the event is ours.
        self.home.context.with(|| unsafe {
            let passed =
                self.marking
                    .clone()
                    .and_then(|()| match (driver()?.cuEventQuery)(self.before.0) {
                        bindings::ERROR_NOT_READY => Ok(false),
                        code => check("running the job", code).map(|()| true),
                    });
            // The caller takes an error for the end. If this one may not be, the end is waited for.
            if passed.as_ref().is_err_and(|error| !error.loses_context()) {
                cuda!("running the job", cuCtxSynchronize())?;
            }
            passed
        })
    }

    fn has_ended(&self) -> Result<bool> {
        // After a fault the marker never comes, but a query of any event gives the error.
        self.has_begun()?;
        Ok(self.after.is_passed())
    }
}

impl Drop for Bracket {
    fn drop(&mut self) {
        self.home.idle.lock().push(self.before);
    }
}
