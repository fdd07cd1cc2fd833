//! The events around a launch.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::bindings::{self, Raw};
use super::context::Context;
use super::deputy::Deputy;
use super::driver::{Handle, check, cuda, cuda_get, driver};
use crate::backend::{Ending, Span};
use crate::{Error, Result};

/// So many idle pairs are kept after a peak.
const KEPT: usize = 1024;

/// Events are reused, since creating one takes as long as a launch.
pub struct Events {
    context: Context,
    idle: Mutex<Vec<[Handle; 2]>>,
    deputy: Deputy,
}

struct Pair {
    events: [Handle; 2],
    /// Of the second, once that has been tried.
    recording: OnceLock<Result<(), Box<Error>>>,
    home: Arc<Events>,
}

impl Events {
    pub fn new(context: Context) -> Arc<Self> {
        Arc::new(Self {
            context,
            idle: Mutex::default(),
            deputy: Deputy::new(),
        })
    }

    /// Records an event before and after `work`. That takes next to no time beside a launch, and a later
    /// call could block while another thread frees memory.
    ///
    /// # Safety
    /// `stream` must be alive until the span has ended or has released it, and the memory that `ending` names
    /// until it has ended.
    pub unsafe fn around(
        self: &Arc<Self>,
        stream: Raw,
        ending: Ending,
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
            let pair = Arc::new(Pair {
                events,
                recording: OnceLock::new(),
                home: self.clone(),
            });
            cuda!("launching", cuEventRecord(events[0].0, stream))?;
            work()?;
            let (own, stream) = (pair.clone(), Handle(stream));
            let mark_end = move || own.mark_end(stream, ending.count);
            match ending.may_need_cancel {
                true => self
                    .deputy
                    .make(mark_end, || pair.recording.get().is_some()),
                false => mark_end(),
            }
            Ok(pair as _)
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
    /// # Safety
    /// As for [`Events::around`].
    unsafe fn mark_end(&self, stream: Handle, count: Option<[usize; 2]>) {
        // SAFETY: the event is ours, and the caller's promise.
        let recording = self.home.context.with(|| unsafe {
            if let Some([from, to]) = count {
                let to = std::ptr::with_exposed_provenance_mut(to);
                cuda!(
                    "reading the progress",
                    cuMemcpyDtoHAsync_v2(to, from as u64, 8, stream.0)
                )?;
            }
            cuda!("running the job", cuEventRecord(self.events[1].0, stream.0))?;
            // Windows holds launches back until somebody asks about them.
            if cfg!(windows) {
                (driver()?.cuEventQuery)(self.events[1].0);
            }
            Ok(())
        });
        let _ = self.recording.set(recording.map_err(Box::new));
    }

    /// `None` while the end is not marked.
    fn is_passed(&self, event: Handle) -> Option<Result<bool>> {
        let recording = self.recording.get()?.clone().map_err(|error| *error);
        // SAFETY: the event is ours.
        Some(self.home.context.with(|| unsafe {
            let passed = recording.and_then(|()| match (driver()?.cuEventQuery)(event.0) {
                bindings::ERROR_NOT_READY => Ok(false),
                code => check("running the job", code).map(|()| true),
            });
            // The caller takes an error for the end. If this one may not be, the end is waited for.
            if passed.as_ref().is_err_and(|error| !error.loses_context()) {
                cuda!("running the job", cuCtxSynchronize())?;
            }
            passed
        }))
    }
}

impl Span for Pair {
    fn has_begun(&self) -> Result<bool> {
        // Until the end is marked the stream is needed, so the launch must not be given up as still queued.
        self.is_passed(self.events[0]).unwrap_or(Ok(true))
    }

    fn has_ended(&self) -> Result<bool> {
        self.is_passed(self.events[1]).unwrap_or(Ok(false))
    }

    fn release_stream(&self) {
        self.recording.wait();
    }
}

impl Drop for Pair {
    fn drop(&mut self) {
        self.home.idle.lock().push(self.events);
    }
}
