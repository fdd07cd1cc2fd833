//! A CUDA stream, and the graphs that are captured from it.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::bindings::{self, Raw};
use super::context::Context;
use super::driver::{Handle, cuda, cuda_get, gpu_count};
use crate::backend::{Queue, Recording, downcast};
use crate::{Error, Result};

/// `CU_STREAM_PER_THREAD`. Handles up to this one mean a default stream of the current context.
const PER_THREAD: usize = 2;

/// The ids of the streams that a [`Graph`](crate::Graph) is being captured from.
static OWN_CAPTURES: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

pub struct GpuStream {
    raw: Handle,
    /// The context whose default stream it is, if it is one.
    default_of: Option<Handle>,
    /// Asked for before a capture begins, since a query during one may break it.
    context: OnceLock<Result<Context, Box<Error>>>,
    /// The library's own stream, where its arguments need it.
    #[cfg_attr(not(feature = "cudarc"), expect(dead_code))]
    pub native: Option<Arc<dyn Any + Send + Sync>>,
}

impl GpuStream {
    /// `context` gives the context that a default stream's handle is meant for.
    pub fn queue<T>(
        raw: *mut T,
        context: impl FnOnce() -> Result<Raw>,
        native: Option<Arc<dyn Any + Send + Sync>>,
    ) -> Result<Arc<dyn Queue>> {
        gpu_count()?;
        Ok(Arc::new(Self {
            raw: Handle(raw.cast()),
            default_of: (raw.addr() <= PER_THREAD)
                .then(context)
                .transpose()?
                .map(Handle),
            context: OnceLock::new(),
            native,
        }))
    }

    /// The handle of a queue, for use in this context. The driver refuses another context's stream, but
    /// would take the handle of its default stream for this one's.
    pub(super) fn raw_in(queue: &dyn Queue, context: Context) -> Result<Raw> {
        let stream = downcast::<Self>(queue)?;
        if stream.default_of.is_some_and(|own| own != context.raw) {
            return Err(Error::invalid(
                "this is a default stream of another context than the kernel's: use a stream of the context that loaded the module",
            ));
        }
        Ok(stream.raw())
    }

    fn raw(&self) -> Raw {
        self.raw.0
    }

    /// The stream's own context, which need not be this thread's.
    pub(super) fn context(&self) -> Result<Context> {
        if let Some(raw) = self.default_of {
            // SAFETY: the library has just named it as its stream's context.
            return unsafe { Context::new(raw.0) };
        }
        let find = || {
            let mut raw = std::ptr::null_mut();
            // SAFETY: the caller borrows the stream.
            unsafe {
                cuda!("using the stream", cuStreamGetCtx(self.raw(), &mut raw))?;
                Context::new(raw)
            }
        };
        let found = self.context.get_or_init(|| find().map_err(Box::new));
        found.clone().map_err(|error| *error)
    }
}

impl Queue for GpuStream {
    fn id(&self) -> usize {
        self.raw().addr() + self.default_of.map_or(0, |context| context.0.addr())
    }

    fn is_per_thread(&self) -> bool {
        self.raw().addr() == PER_THREAD
    }

    fn has_own_capture(&self) -> bool {
        OWN_CAPTURES.lock().contains(&self.id())
    }

    fn begin_capture(&self) -> Result<()> {
        // The stricter modes would fail the calls with which a pool grows.
        let mode = bindings::STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the caller borrows the stream.
        self.context()?.with(|| unsafe {
            cuda!(
                "starting a capture, which a default stream cannot",
                cuStreamBeginCapture_v2(self.raw(), mode)
            )
        })?;
        OWN_CAPTURES.lock().insert(self.id());
        Ok(())
    }

    fn end_capture(&self) -> Result<Box<dyn Recording>> {
        OWN_CAPTURES.lock().remove(&self.id());
        let context = self.context()?;
        let mut graph = std::ptr::null_mut();
        // SAFETY: the caller borrows the stream; the graph is ours, and its instance does not need it.
        let raw = context.with(|| unsafe {
            cuda!(
                "ending a capture",
                cuStreamEndCapture(self.raw(), &mut graph)
            )?;
            let raw = cuda_get!(
                "instantiating a graph",
                cuGraphInstantiateWithFlags(graph, 0)
            );
            let _ = cuda!("destroying", cuGraphDestroy(graph));
            raw.map(Handle)
        })?;
        Ok(Box::new(Instance { raw, context }))
    }
}

struct Instance {
    raw: Handle,
    context: Context,
}

impl Recording for Instance {
    unsafe fn replay(&self, queue: &dyn Queue) -> Result<()> {
        let stream = GpuStream::raw_in(queue, self.context)?;
        // SAFETY: the caller's promise.
        self.context
            .with(|| unsafe { cuda!("replaying a graph", cuGraphLaunch(self.raw.0, stream)) })
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: it is ours, and the driver lets a running replay end first.
        let _ = self
            .context
            .with(|| unsafe { cuda!("destroying", cuGraphExecDestroy(self.raw.0)) });
    }
}
