//! A launch that is put together step by step.

use std::sync::Arc;
use std::time::Duration;

use cancel_device::Pod;

use crate::args::Args;
use crate::attribute::Attribute;
use crate::backend::Queue;
use crate::job::Request;
use crate::packed::Packed;
use crate::size::LaunchSize;
use crate::{Arg, Blocks, Dim3, Job, Kernel, Result, Stream};

impl<'s, T: Pod> Job<'s, T> {
    /// Starts to put together a launch on the job's stream. [`launch!`](crate::launch) is short for this.
    pub fn call<'a, F>(
        &'a self,
        kernel: &'a Kernel<F>,
        grid: impl Into<Dim3>,
        block: impl Into<Dim3>,
    ) -> Call<'a, 's, T, F> {
        Call::new(self, &self.queue, kernel, [grid.into(), block.into()])
    }

    /// The job, for work on another stream than its own.
    pub fn on(&self, stream: &'s impl Stream) -> Result<OnStream<'_, 's, T>> {
        Ok(OnStream {
            job: self,
            queue: stream.queue()?,
        })
    }
}

/// A job, and a stream for its next work. [`Job::on`] gives it.
pub struct OnStream<'j, 's, T: Pod> {
    job: &'j Job<'s, T>,
    queue: Arc<dyn Queue>,
}

impl<'s, T: Pod> OnStream<'_, 's, T> {
    /// As [`Job::call`].
    pub fn call<'a, F>(
        &'a self,
        kernel: &'a Kernel<F>,
        grid: impl Into<Dim3>,
        block: impl Into<Dim3>,
    ) -> Call<'a, 's, T, F> {
        Call::new(self.job, &self.queue, kernel, [grid.into(), block.into()])
    }

    /// As [`Job::enqueue`].
    pub fn enqueue<R>(&self, work: impl FnOnce() -> R) -> Result<Option<R>> {
        self.job.enqueue_on(&self.queue, work)
    }
}

/// A launch that is being put together. [`Job::call`] starts one.
#[must_use = "nothing is queued until `launch`"]
pub struct Call<'a, 's, T: Pod, F> {
    job: &'a Job<'s, T>,
    queue: &'a Arc<dyn Queue>,
    kernel: &'a Kernel<F>,
    size: LaunchSize,
    args: Args<'a>,
    attributes: Vec<Attribute>,
    blocks: Option<&'a Blocks>,
}

impl<'a, 's, T: Pod, F> Call<'a, 's, T, F> {
    fn new(
        job: &'a Job<'s, T>,
        queue: &'a Arc<dyn Queue>,
        kernel: &'a Kernel<F>,
        [grid, block]: [Dim3; 2],
    ) -> Self {
        let packed = Packed {
            bytes: Vec::with_capacity(128),
            sizes: Vec::with_capacity(16),
        };
        Self {
            job,
            queue,
            kernel,
            size: LaunchSize {
                grid,
                block,
                shared: 0,
            },
            args: Args {
                packed,
                queue: &**queue,
                guards: Vec::new(),
            },
            attributes: Vec::new(),
            blocks: None,
        }
    }

    /// Adds the next argument.
    pub fn arg<How>(mut self, arg: impl Arg<'a, F, How>) -> Self {
        arg.append_to(&mut self.args);
        self
    }

    /// Adds the next argument as its bytes, where its type is known only at run time.
    pub fn arg_bytes(mut self, bytes: &[u8]) -> Self {
        self.args.packed.push(bytes);
        self
    }

    /// Gives each block so much dynamic shared memory. Over 48 KiB needs [`Kernel::set_attribute`] first.
    pub fn shared_bytes(mut self, bytes: u32) -> Self {
        self.size.shared = bytes;
        self
    }

    /// Records which blocks run, or resumes the launch that did.
    pub fn blocks(self, blocks: &'a Blocks) -> Self {
        Self {
            blocks: Some(blocks),
            ..self
        }
    }

    /// Makes it a cooperative launch, all of whose blocks are resident at once and can synchronise.
    pub fn cooperative(self) -> Self {
        self.with(Attribute::COOPERATIVE)
    }

    /// Groups its blocks into clusters of this size.
    pub fn cluster(self, size: impl Into<Dim3>) -> Self {
        self.with(Attribute::cluster(size.into()))
    }

    /// Adds any launch attribute: a `CUlaunchAttributeID`, and the member of `CUlaunchAttributeValue` that
    /// goes with it.
    ///
    /// Programmatic stream serialization is left out. It only permits a launch to start early, and one that
    /// did could run after the launch before it was cut.
    pub fn attribute(self, id: u32, value: impl Copy) -> Self {
        self.with(Attribute::new(id, value))
    }

    fn with(mut self, attribute: Attribute) -> Self {
        self.attributes
            .extend(Some(attribute).filter(|it| !it.starts_early()));
        self
    }

    fn request(&self) -> Request<'_> {
        Request {
            kernel: &self.kernel.loaded,
            queue: self.queue,
            size: self.size,
            args: &self.args.packed,
            attributes: &self.attributes,
            blocks: self.blocks,
            slice_ns: 0,
        }
    }

    /// Queues the launch, unless the job has stopped.
    ///
    /// # Safety
    /// As for [`launch!`](crate::launch). Each attribute must have the value that the driver expects.
    pub unsafe fn launch(self) -> Result<()> {
        let mut run = self.job.run();
        // SAFETY: the caller's promise.
        unsafe { run.launch(&self.request()) }.map_err(|error| run.explain(error))
    }

    /// As [`launch_in_slices!`](crate::launch_in_slices).
    ///
    /// # Safety
    /// As for [`Self::launch`].
    pub unsafe fn launch_in_slices(self, slice: Duration) -> Result<()> {
        let mut run = self.job.run();
        // SAFETY: the caller's promise.
        unsafe { run.launch_in_slices(self.request(), slice) }.map_err(|error| run.explain(error))
    }
}
