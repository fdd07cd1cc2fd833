//! The events around a launch.

use std::sync::Arc;

use parking_lot::Mutex;

use super::bindings::{self, Raw};
use super::context::Context;
use super::driver::{Handle, check, cuda, cuda_get, driver};
use crate::backend::Span;
use crate::{Error, Result};

/// So many idle pairs are kept after a peak.
const KEPT: usize = 1024;

/// Events are reused, since creating one takes as long as a launch.
pub struct Events {
    context: Context,
    idle: Mutex<Vec<[Handle; 2]>>,
}

struct Pair {
    events: [Handle; 2],
    /// Of the second.
    recording: Result<()>,
    home: Arc<Events>,
}

impl Events {
    pub fn new(context: Context) -> Arc<Self> {
        Arc::new(Self {
            context,
            idle: Mutex::default(),
        })
    }

    /// Records an event before and after `work`. That takes next to no time beside a launch, and a later
    /// call could block while another thread frees memory.
    ///
    /// # Safety
    /// `stream` must be alive.
    pub unsafe fn around(
        self: &Arc<Self>,
        stream: Raw,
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
            let events = idle.map_or_else(|| Ok::<_, Error>([create()?, create()?]), Ok)?;
            let mut pair = Pair {
                events,
                recording: Ok(()),
                home: self.clone(),
            };
            cuda!("launching", cuEventRecord(events[0].0, stream))?;
            work()?;
            pair.recording = cuda!("running the job", cuEventRecord(events[1].0, stream));
            // Windows holds launches back until somebody asks about them.
            if cfg!(windows) {
                let _ = pair.has_ended();
            }
            Ok(Arc::new(pair) as _)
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
                .flatten()
                .try_for_each(|event| cuda!("destroying", cuEventDestroy_v2(event.0)))
        });
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.destroy_all_but(0);
    }
}

impl Pair {
    fn is_passed(&self, event: Handle) -> Result<bool> {
        // SAFETY: the event is ours.
        self.home.context.with(|| unsafe {
            let passed =
                self.recording
                    .clone()
                    .and_then(|()| match (driver()?.cuEventQuery)(event.0) {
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
}

impl Span for Pair {
    fn has_begun(&self) -> Result<bool> {
        self.is_passed(self.events[0])
    }

    fn has_ended(&self) -> Result<bool> {
        self.is_passed(self.events[1])
    }
}

impl Drop for Pair {
    fn drop(&mut self) {
        self.home.idle.lock().push(self.events);
    }
}
