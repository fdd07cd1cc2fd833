//! The launch macros.

use std::sync::Arc;
use std::time::Duration;

use cancel_device::Pod;

use crate::args::{Args, Packed};
use crate::backend::Queue;
use crate::job::Request;
use crate::shape::Shape;
use crate::{Arg, Blocks, Dim3, Job, Kernel, Result, Stream};

/// Queues a launch of a [`Kernel`] as part of a [`Job`], and returns a `Result<()>`.
///
/// ```text
/// launch!(job, kernel<<<grid, block, shared_bytes>>>(args...))
/// launch!(job, kernel<<<grid, block, shared_bytes, stream>>>(args...))   // on another stream
/// launch!(job, module.name<<<grid, block, shared_bytes>>>(args...))      // looks it up first
/// launch!(job, kernel<<<grid, block, shared_bytes>>>(args...), &blocks)  // records or resumes
/// ```
///
/// The last item before `>>>` is a single token: put a longer expression in parentheses. A slice
/// is passed as its pointer and its length. The arguments' count and sizes and the result type are
/// checked. Once the job has stopped, the launch is skipped. See [`Blocks`] for the last form.
///
/// # Safety
/// As for any kernel launch: the arguments must be what the kernel expects, and the memory that
/// they point to must live until the job has ended.
#[macro_export]
macro_rules! launch {
    ($($launch:tt)*) => { $crate::__launch!([launch()] $($launch)*) };
}

/// Runs a launch of a `stop = between_blocks` kernel in time slices, until it is done or the job
/// stops. Between slices, other work gets the GPU.
///
/// ```text
/// launch_in_slices!(slice, job, kernel<<<grid, block, shared_bytes>>>(args...))
/// ```
///
/// It takes every form of [`launch!`], and blocks the calling thread. Each slice runs at least one
/// block, and starts no block after `slice`, a `Duration` of at most two seconds. The outcome comes
/// from the job, as after any launch.
///
/// # Safety
/// As for [`launch!`].
#[macro_export]
macro_rules! launch_in_slices {
    ($slice:expr, $($launch:tt)*) => { $crate::__launch!([launch_in_slices($slice)] $($launch)*) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __launch {
    ($how:tt $job:expr, $module:ident . $name:ident <<< $($rest:tt)*) => {
        match $module.kernel(::core::stringify!($name)) {
            Ok(kernel) => $crate::__launch!($how $job, kernel <<< $($rest)*),
            Err(error) => Err(error),
        }
    };
    ($how:tt $job:expr, $kernel:ident <<<$grid:expr, $block:expr, $shared:tt>>> $($rest:tt)*) => {
        $crate::__launch!($how $job, $kernel, ($grid, $block, $shared), own(), $($rest)*)
    };
    ($how:tt $job:expr, $kernel:ident <<<$grid:expr, $block:expr, $shared:expr, $stream:tt>>> $($rest:tt)*) => {
        $crate::__launch!($how $job, $kernel, ($grid, $block, $shared), other(&$stream), $($rest)*)
    };
    (
        [$($how:tt)*] $job:expr, $kernel:ident, $shape:expr, $target:ident($($stream:expr)?),
        ($($arg:expr),* $(,)?) $(, $blocks:expr)? $(,)?
    ) => {
        match $crate::__rt::Target::$target(&$job $(, $stream)?) {
            Ok(target) => {
                #[allow(unused_parens)]
                let call = target.call(&$kernel, $shape);
                call $(.arg($arg))* $(.blocks($blocks))? .$($how)*
            }
            Err(error) => Err(error),
        }
    };
}

/// A job, and the stream that it launches on.
pub struct Target<'j, 's, T: Pod> {
    job: &'j Job<'s, T>,
    queue: Arc<dyn Queue>,
}

impl<'j, 's, T: Pod> Target<'j, 's, T> {
    pub fn own(job: &'j Job<'s, T>) -> Result<Self> {
        Ok(Self {
            job,
            queue: job.queue.clone(),
        })
    }

    pub fn other(job: &'j Job<'s, T>, stream: &'s impl Stream) -> Result<Self> {
        Ok(Self {
            job,
            queue: stream.queue()?,
        })
    }

    pub fn call<'a, F>(
        &'a self,
        kernel: &'a Kernel<F>,
        (grid, block, shared): (impl Into<Dim3>, impl Into<Dim3>, u32),
    ) -> Call<'a, 's, T, F> {
        let shape = Shape {
            grid: grid.into(),
            block: block.into(),
            shared,
        };
        let packed = Packed {
            bytes: Vec::with_capacity(128),
            sizes: Vec::with_capacity(16),
        };
        let args = Args {
            packed,
            queue: &*self.queue,
            guards: Vec::new(),
        };
        Call {
            target: self,
            kernel,
            shape,
            args,
            blocks: None,
        }
    }
}

/// A launch that is being put together.
pub struct Call<'a, 's, T: Pod, F> {
    target: &'a Target<'a, 's, T>,
    kernel: &'a Kernel<F>,
    shape: Shape,
    args: Args<'a>,
    blocks: Option<&'a Blocks>,
}

#[allow(clippy::missing_safety_doc, reason = "see the macros")]
impl<'a, T: Pod, F> Call<'a, '_, T, F> {
    #[must_use]
    pub fn arg<How>(mut self, arg: impl Arg<'a, F, How>) -> Self {
        arg.append_to(&mut self.args);
        self
    }

    #[must_use]
    pub fn blocks(self, blocks: &'a Blocks) -> Self {
        Self {
            blocks: Some(blocks),
            ..self
        }
    }

    fn request(&self) -> Request<'_> {
        Request {
            kernel: &self.kernel.loaded,
            queue: &self.target.queue,
            shape: self.shape,
            args: &self.args.packed,
            blocks: self.blocks,
            slice_ns: 0,
        }
    }

    pub unsafe fn launch(self) -> Result<()> {
        let mut run = self.target.job.run();
        // SAFETY: the caller's promise.
        unsafe { run.launch(&self.request()) }.map_err(|error| run.explain(error))
    }

    pub unsafe fn launch_in_slices(self, slice: Duration) -> Result<()> {
        let mut run = self.target.job.run();
        // SAFETY: the caller's promise.
        unsafe { run.launch_in_slices(self.request(), slice) }.map_err(|error| run.explain(error))
    }
}
