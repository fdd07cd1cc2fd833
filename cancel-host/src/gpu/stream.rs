//! A CUDA stream, and the graphs that are captured from it.

use std::any::Any;
use std::sync::Arc;

use super::context::{Context, Handle};
use super::driver::{cuda, cuda_get, gpu_count, sys};
use crate::Result;
use crate::backend::{Queue, Recording, downcast};

/// `CU_STREAM_PER_THREAD`
const PER_THREAD: usize = 2;

pub struct GpuStream {
    raw: Handle<sys::CUstream>,
    /// The library's own stream, where its arguments need it.
    #[cfg_attr(not(feature = "cudarc"), expect(dead_code))]
    pub native: Option<Arc<dyn Any + Send + Sync>>,
}

impl GpuStream {
    pub fn queue<T>(
        raw: *mut T,
        native: Option<Arc<dyn Any + Send + Sync>>,
    ) -> Result<Arc<dyn Queue>> {
        gpu_count()?;
        Ok(Arc::new(Self {
            raw: Handle(raw.cast()),
            native,
        }))
    }

    pub(super) fn raw(&self) -> sys::CUstream {
        self.raw.0
    }
}

impl Queue for GpuStream {
    fn id(&self) -> usize {
        self.raw().addr()
    }

    fn is_per_thread(&self) -> bool {
        self.id() == PER_THREAD
    }

    fn begin_capture(&self) -> Result<()> {
        // The stricter modes would fail the calls with which a pool grows.
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the caller borrows the stream.
        unsafe {
            cuda!(
                "starting a capture, which a default stream cannot",
                cuStreamBeginCapture_v2(self.raw(), mode)
            )
        }
    }

    fn end_capture(&self) -> Result<Box<dyn Recording>> {
        let mut graph = std::ptr::null_mut();
        // SAFETY: the caller borrows the stream; the graph is ours, and its instance does not need it.
        unsafe {
            cuda!(
                "ending a capture",
                cuStreamEndCapture(self.raw(), &mut graph)
            )?;
            let instance = Context::current().and_then(|context| {
                let raw = cuda_get!(
                    "instantiating a graph",
                    cuGraphInstantiateWithFlags(graph, 0)
                )?;
                Ok(Box::new(Instance {
                    raw: Handle(raw),
                    context,
                }) as _)
            });
            sys::cuGraphDestroy(graph);
            instance
        }
    }
}

struct Instance {
    raw: Handle<sys::CUgraphExec>,
    context: Context,
}

impl Recording for Instance {
    unsafe fn replay(&self, queue: &dyn Queue) -> Result<()> {
        let stream = downcast::<GpuStream>(queue)?.raw();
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
