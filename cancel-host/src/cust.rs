//! The adapter for cust, both its release and Rust-CUDA's repository.

use std::ffi::c_void;
use std::sync::Arc;

use cust::error::CudaError;
use cust::function::{BlockSize, Function, GridSize};
use cust::memory::DeviceCopy;
use cust::module::ModuleJitOption;

use crate::args::{Args, ByValue};
use crate::backend::Queue;
use crate::gpu::{self, Context, GpuStream, Native, error_of};
use crate::{Arg, Dim3, Error, Kernel, Result, Stream};

/// A module of cust's, whose cancellable kernels have their polls.
#[derive(Debug)]
pub struct Module(gpu::Module<cust::module::Module>);

impl Module {
    /// Finishes the PTX and loads it into the current context, as `cust::module::Module::from_ptx`
    /// does. Until the driver has cached it, that takes longer than for plain kernels.
    pub fn from_ptx(ptx: impl AsRef<str>, options: &[ModuleJitOption]) -> Result<Self> {
        let options = options.to_vec();
        let load = move |ptx: &str| {
            cust::module::Module::from_ptx(ptx, &options).map_err(during("loading the PTX"))
        };
        gpu::Module::from_ptx(ptx.as_ref(), Box::new(load)).map(Self)
    }

    /// Loads a cubin that was assembled from [`finish_ptx(ptx)`](crate::finish_ptx). `ptx` may be
    /// that or the compiler's own, and is not compiled.
    pub fn from_cubin(
        cubin: impl AsRef<[u8]>,
        ptx: impl AsRef<str>,
        options: &[ModuleJitOption],
    ) -> Result<Self> {
        let load = || {
            cust::module::Module::from_cubin(cubin, options).map_err(during("loading the cubin"))
        };
        gpu::Module::from_cubin(ptx.as_ref(), load).map(Self)
    }

    /// The `#[cancellable]` kernel of this name. One that cannot be stopped safely is refused. The first
    /// call may compile it again with other numbers of registers, unless a job is running.
    pub fn kernel(&self, name: &str) -> Result<Kernel<Function<'_>>> {
        let (symbol, loaded) = self.0.get(name)?;
        let native = self
            .native()
            .get_function(symbol)
            .map_err(during("finding the kernel"))?;
        Ok(Kernel { loaded, native })
    }

    /// The plain kernel of this name, for cust's own `launch!`.
    pub fn get_function(&self, name: impl AsRef<str>) -> Result<Function<'_>> {
        self.0.check_is_plain(name.as_ref())?;
        self.native()
            .get_function(name)
            .map_err(during("finding the kernel"))
    }

    /// cust's own module, for its globals and constant memory.
    pub fn native(&self) -> &cust::module::Module {
        self.0.native()
    }
}

impl<'m> Kernel<Function<'m>> {
    /// As [`Self::native`], for setting attributes.
    pub fn native_mut(&mut self) -> &mut Function<'m> {
        &mut self.native
    }
}

fn during(doing: &'static str) -> impl Fn(CudaError) -> Error {
    move |error| error_of(doing, error as u32)
}

impl From<CudaError> for Error {
    fn from(error: CudaError) -> Self {
        during("calling cust")(error)
    }
}

impl Native for cust::module::Module {
    fn raw_function(&self, symbol: &str) -> Result<*mut c_void> {
        Ok(self
            .get_function(symbol)
            .map_err(during("finding a kernel"))?
            .to_raw()
            .cast())
    }
}

impl Stream for cust::stream::Stream {
    fn queue(&self) -> Result<Arc<dyn Queue>> {
        GpuStream::queue(self.as_inner(), || Ok(Context::current()?.raw.0), None)
    }
}

impl<T: DeviceCopy> Arg<'_, Function<'_>, ByValue> for T {
    fn append_to(self, args: &mut Args<'_>) {
        args.packed.push(&self);
    }
}

impl From<GridSize> for Dim3 {
    fn from(GridSize { x, y, z }: GridSize) -> Self {
        Self([x, y, z])
    }
}

impl From<BlockSize> for Dim3 {
    fn from(BlockSize { x, y, z }: BlockSize) -> Self {
        Self([x, y, z])
    }
}
