//! A cancellable kernel, found in a module.

use std::fmt;
use std::sync::Arc;

use cancel_device::options::KernelOptions;
use cancel_device::type_tag::TypeTag;

use crate::backend::{Footprint, Function};
use crate::pool::Pool;
use crate::{Dim3, Error, Result};

/// The attribute of a [`Kernel`] that limits its dynamic shared memory.
pub const MAX_DYNAMIC_SHARED_BYTES: u32 = 8;

/// What a kernel declares, and what its code shows.
#[derive(Clone, Debug)]
pub struct Signature {
    pub name: Arc<str>,
    pub options: KernelOptions,
    pub result: TypeTag,
    /// The size of each of the user's parameters.
    pub params: Vec<usize>,
    pub polls: bool,
    pub may_report_progress: bool,
    /// A thread may stop the job itself.
    pub may_have_verdict: bool,
    /// It counts its polls on a GPU.
    pub is_for_sweep: bool,
}

/// A kernel that is ready to launch, whichever library loaded it.
pub struct Loaded {
    pub signature: Signature,
    pub function: Box<dyn Function>,
    pub pool: Arc<Pool>,
}

/// A cancellable kernel, for [`launch!`](crate::launch). `F` is the function type of the
/// library that loaded it.
pub struct Kernel<F> {
    /// It is dropped first, so that it is never what unloads the module.
    pub(crate) native: F,
    pub(crate) loaded: Arc<Loaded>,
}

impl<F> Kernel<F> {
    /// Its name in the source.
    pub fn name(&self) -> &str {
        &self.loaded.signature.name
    }

    /// Whether it polls after its entry. If not, a block that has started runs to its end: nothing in
    /// it is long, or that is exempt. The CPU executor judges by the source, and says yes when in doubt.
    pub fn polls(&self) -> bool {
        self.loaded.signature.polls
    }

    /// The grid that fills the device exactly: as many blocks as can be resident at once. Kernels
    /// cover their data from such a grid with `grid_stride`.
    pub fn full_grid(&self, block: impl Into<Dim3>, shared_bytes: u32) -> Result<u32> {
        let block = block.into();
        block.check_block()?;
        let threads = block.count() as u32;
        match self
            .loaded
            .function
            .copy_for(u64::MAX, threads, shared_bytes)?
            .1
        {
            0 => Err(Error::invalid(format!(
                "a block of {threads} threads of `{}` with {shared_bytes} bytes of dynamic shared \
                 memory does not fit on this device: make it smaller",
                self.name()
            ))),
            blocks => Ok(blocks),
        }
    }

    /// What each thread takes in such a launch. A large grid may run a copy of the kernel with fewer
    /// registers, and a small grid one with more. It is `None` on the CPU executor.
    pub fn footprint(&self, blocks: u64, threads: u32) -> Result<Option<Footprint>> {
        self.loaded
            .function
            .copy_for(blocks, threads, 0)?
            .0
            .footprint()
    }

    /// Sets a `CUfunction_attribute`, such as [`MAX_DYNAMIC_SHARED_BYTES`]. The CPU executor ignores it.
    pub fn set_attribute(&self, attribute: u32, value: i32) -> Result<()> {
        self.loaded.function.set_attribute(attribute, value)
    }

    /// The library's own function, for its attributes. Launching that directly passes one argument
    /// too few.
    pub fn native(&self) -> &F {
        &self.native
    }
}

impl<F> fmt::Debug for Kernel<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}
