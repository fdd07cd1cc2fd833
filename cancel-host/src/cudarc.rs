//! The adapter for cudarc.
//!
//! A [`Job`](crate::Job) takes cudarc's `Arc<CudaStream>`. Arguments are `DeviceRepr` values, and
//! `&` or `&mut` of a `CudaSlice` or a view, which pass its pointer. cudarc orders their use across
//! streams as it does for its own launches. A [`Graph`](crate::Graph) cannot hold the events that it
//! does this with: in a capture pass device pointers, or turn the context's event tracking off.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaFunction, CudaModule, CudaStream, DevicePtr, DevicePtrMut, DeviceRepr,
    DriverError, SyncOnDrop,
};
use cudarc::nvrtc::Ptx;

use crate::args::{Args, ByValue};
use crate::backend::{Queue, downcast};
use crate::gpu::{self, GpuStream, Native, error_of};
use crate::{Arg, Error, Kernel, Result, Stream};

/// A module of cudarc's, whose cancellable kernels have their polls.
#[derive(Debug)]
pub struct Module(gpu::Module<Arc<CudaModule>>);

impl Module {
    /// Finishes the PTX and loads it into `context`.
    pub fn from_ptx(context: &Arc<CudaContext>, ptx: impl AsRef<str>) -> Result<Self> {
        context.bind_to_thread()?;
        let context = context.clone();
        let load = move |ptx: &str| {
            context
                .load_module(Ptx::from_src(ptx))
                .map_err(during("loading the PTX"))
        };
        gpu::Module::from_ptx(ptx.as_ref(), Box::new(load)).map(Self)
    }

    /// Loads a cubin that was assembled from [`finish_ptx(ptx)`](crate::finish_ptx). `ptx` may be
    /// that or the compiler's own, and is not compiled.
    pub fn from_cubin(
        context: &Arc<CudaContext>,
        cubin: impl Into<Vec<u8>>,
        ptx: impl AsRef<str>,
    ) -> Result<Self> {
        context.bind_to_thread()?;
        let load = || {
            context
                .load_module(Ptx::from_binary(cubin.into()))
                .map_err(during("loading the cubin"))
        };
        gpu::Module::from_cubin(ptx.as_ref(), load).map(Self)
    }

    /// The `#[cancellable]` kernel of this name. One that cannot be stopped safely is refused. The first
    /// call may compile it again with other numbers of registers, unless a job is running.
    pub fn kernel(&self, name: &str) -> Result<Kernel<CudaFunction>> {
        let (symbol, loaded) = self.0.get(name)?;
        let native = self
            .native()
            .load_function(symbol)
            .map_err(during("finding the kernel"))?;
        Ok(Kernel { loaded, native })
    }

    /// The plain kernel of this name, for cudarc's own launch.
    pub fn load_function(&self, name: &str) -> Result<CudaFunction> {
        self.0.check_is_plain(name)?;
        self.native()
            .load_function(name)
            .map_err(during("finding the kernel"))
    }

    /// cudarc's own module, for its globals and constant memory.
    pub fn native(&self) -> &Arc<CudaModule> {
        self.0.native()
    }
}

fn during(doing: &'static str) -> impl Fn(DriverError) -> Error {
    move |error| error_of(doing, error.0 as u32)
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        during("calling cudarc")(error)
    }
}

impl Native for Arc<CudaModule> {
    fn raw_function(&self, symbol: &str) -> Result<*mut c_void> {
        Ok(self
            .load_function(symbol)
            .map_err(during("finding a kernel"))?
            .cu_function()
            .cast())
    }
}

impl Stream for Arc<CudaStream> {
    fn queue(&self) -> Result<Arc<dyn Queue>> {
        let context = || Ok(self.context().cu_ctx().cast());
        GpuStream::queue(self.cu_stream(), context, Some(self.clone()))
    }
}

impl<T: DeviceRepr> Arg<'_, CudaFunction, ByValue> for T {
    fn append_to(self, args: &mut Args<'_>) {
        args.packed.push(&self);
    }
}

/// The `How` of a slice of `T`, whose pointer is passed.
#[doc(hidden)]
pub struct ByPointer<T>(T);

impl<'a, T, S: DevicePtr<T>> Arg<'a, CudaFunction, ByPointer<T>> for &'a S {
    fn append_to(self, args: &mut Args<'a>) {
        let stream = stream_of(args.queue).unwrap_or(self.stream());
        push_pointer(args, self.device_ptr(stream));
    }
}

impl<'a, T, S: DevicePtrMut<T>> Arg<'a, CudaFunction, ByPointer<T>> for &'a mut S {
    fn append_to(self, args: &mut Args<'a>) {
        match stream_of(args.queue) {
            Some(stream) => push_pointer(args, self.device_ptr_mut(stream)),
            // Another library's stream is one that cudarc cannot track.
            None => args
                .packed
                .push(&self.device_ptr_mut(&self.stream().clone()).0),
        }
    }
}

fn stream_of(queue: &dyn Queue) -> Option<&CudaStream> {
    downcast::<GpuStream>(queue)
        .ok()?
        .native
        .as_ref()?
        .downcast_ref()
}

fn push_pointer<'a>(args: &mut Args<'a>, (pointer, after_launch): (u64, SyncOnDrop<'a>)) {
    args.packed.push(&pointer);
    args.guards.push(Box::new(after_launch));
}
