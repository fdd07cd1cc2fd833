//! A CUDA context: its memory and its events.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::GpuStream;
use super::driver::{check, cuda, cuda_get, gpu_count, sys};
use super::wire::GpuWire;
use crate::backend::{Chip, Device, Fence, Queue, downcast};
use crate::doorbell::Doorbell;
use crate::pool::Pool;
use crate::{Error, Result};

/// By the driver's number for their context, which is never reused.
static POOLS: Mutex<BTreeMap<u64, Weak<Pool>>> = Mutex::new(BTreeMap::new());

/// Freeing waits for every running kernel, so allocations up to this size are kept for reuse.
const LARGEST_SPARE: usize = 64 << 20;

/// A driver handle. Any thread may use one.
#[derive(Clone, Copy)]
pub struct Handle<T>(pub T);

// SAFETY: the driver's API is thread-safe.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<*mut T> {}

/// Names a context without keeping it alive.
#[derive(Clone, Copy)]
pub struct Context {
    raw: Handle<sys::CUcontext>,
    id: u64,
}

impl Context {
    pub fn current() -> Result<Self> {
        gpu_count()?;
        // SAFETY: it takes no other pointer.
        let raw = unsafe { cuda_get!("finding the context", cuCtxGetCurrent())? };
        if raw.is_null() {
            return Err(Error::NoContext);
        }
        // SAFETY: the driver has just named it.
        unsafe { Self::new(raw) }
    }

    /// # Safety
    /// `raw` must be a context.
    pub unsafe fn new(raw: sys::CUcontext) -> Result<Self> {
        let mut id = 0;
        // SAFETY: the caller's promise.
        unsafe { cuda!("finding the context", cuCtxGetId(raw, &mut id))? };
        Ok(Self {
            raw: Handle(raw),
            id,
        })
    }

    /// Runs `call` with this context current. Destroying a context frees its streams, events and
    /// functions, so no handle of those may reach the driver but through here.
    pub fn with<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut id = 0;
        // SAFETY: the driver checks a context's handle, and the rest take only one that it accepted.
        unsafe {
            match sys::cuCtxGetId(self.raw.0, &mut id) {
                sys::CUresult::CUDA_SUCCESS if id == self.id => {}
                sys::CUresult::CUDA_SUCCESS | sys::CUresult::CUDA_ERROR_INVALID_CONTEXT => {
                    return Err(Error::ContextDestroyed);
                }
                error => check("using the context", error)?,
            }
            if cuda_get!("finding the context", cuCtxGetCurrent())? == self.raw.0 {
                return call();
            }
            cuda!("entering the context", cuCtxPushCurrent_v2(self.raw.0))?;
            let result = call();
            sys::cuCtxPopCurrent_v2(&mut std::ptr::null_mut());
            result
        }
    }

    pub fn attribute(&self, attribute: sys::CUdevice_attribute) -> Result<u32> {
        // SAFETY: the context is current, and they take no other pointer.
        self.with(|| unsafe {
            let device = cuda_get!("finding the GPU", cuCtxGetDevice())?;
            Ok(cuda_get!(
                "asking about the GPU",
                cuDeviceGetAttribute(attribute, device)
            )? as u32)
        })
    }

    /// The context's pool, which lives while a module or a job uses it.
    pub fn pool(&self) -> Result<Arc<Pool>> {
        let known = POOLS.lock().get(&self.id).and_then(Weak::upgrade);
        if let Some(pool) = known {
            return Ok(pool);
        }
        let kilohertz = self.attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?;
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the context is current.
        let service =
            Handle(self.with(|| unsafe { cuda_get!("creating a stream", cuStreamCreate(flags)) })?);
        let events = Arc::new(Events {
            context: *self,
            idle: Mutex::default(),
        });
        let made = Pool::new(Box::new(Gpu {
            context: *self,
            service,
            events,
            spare: Mutex::default(),
            chip: Chip {
                cycles_per_us: kilohertz / 1000,
                multiprocessors: self
                    .attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            },
            doorbell: Doorbell::new(Box::new(GpuWire::new(*self)?)),
        }))?;
        // It was made outside the lock, since that may wait for a kernel. Another thread may have won.
        let mut pools = POOLS.lock();
        pools.retain(|_, pool| pool.strong_count() > 0);
        let pool = pools
            .get(&self.id)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| made.clone());
        pools.insert(self.id, Arc::downgrade(&pool));
        Ok(pool)
    }
}

struct Gpu {
    context: Context,
    /// For our own copies, which must not wait for the user's streams.
    service: Handle<sys::CUstream>,
    events: Arc<Events>,
    /// Allocations that are not in use, by their size.
    spare: Mutex<BTreeMap<usize, Vec<sys::CUdeviceptr>>>,
    chip: Chip,
    doorbell: Arc<Doorbell>,
}

/// The size of the allocation that holds `bytes`, if it is one to keep. Rounding lets a
/// request of nearly the same size reuse it.
fn spare_size(bytes: usize) -> Option<usize> {
    (bytes <= LARGEST_SPARE).then(|| bytes.next_multiple_of(bytes.next_power_of_two().div_ceil(64)))
}

impl Gpu {
    /// # Safety
    /// `start` must be an allocation of this context's that nothing uses.
    unsafe fn release(&self, start: sys::CUdeviceptr) {
        // SAFETY: the caller's promise. It fails only if the context took the memory with it.
        let _ = self
            .context
            .with(|| unsafe { cuda!("freeing", cuMemFree_v2(start)) });
    }
}

impl Device for Gpu {
    fn alloc(&self, bytes: usize) -> Result<*mut u8> {
        let size = spare_size(bytes).unwrap_or(bytes);
        let spare = self.spare.lock().get_mut(&size).and_then(Vec::pop);
        // SAFETY: the context is current, and the memory is zeroed within its bounds.
        self.context.with(|| unsafe {
            let start = match spare {
                Some(start) => start,
                None => cuda_get!("allocating device memory", cuMemAlloc_v2(size))?,
            };
            cuda!(
                "zeroing device memory",
                cuMemsetD8Async(start, 0, bytes, self.service.0)
            )
            .and_then(|()| cuda!("zeroing device memory", cuStreamSynchronize(self.service.0)))
            .inspect_err(|_| self.release(start))?;
            Ok(start as *mut u8)
        })
    }

    unsafe fn free(&self, start: *mut u8, bytes: usize) {
        let start = start as sys::CUdeviceptr;
        match spare_size(bytes) {
            Some(size) => self.spare.lock().entry(size).or_default().push(start),
            // SAFETY: the caller's promise.
            None => unsafe { self.release(start) },
        }
    }

    unsafe fn pin(&self, start: *mut u8, bytes: usize) -> Result<*mut u8> {
        // SAFETY: the caller's promise.
        self.context.with(|| unsafe {
            cuda!(
                "pinning host memory",
                cuMemHostRegister_v2(start.cast(), bytes, sys::CU_MEMHOSTREGISTER_DEVICEMAP)
            )?;
            let mapped = cuda_get!(
                "mapping host memory",
                cuMemHostGetDevicePointer_v2(start.cast(), 0)
            );
            Ok(mapped.inspect_err(|_| self.unpin(start))? as *mut u8)
        })
    }

    unsafe fn unpin(&self, start: *mut u8) {
        // SAFETY: as in `release`.
        let _ = self
            .context
            .with(|| unsafe { cuda!("unpinning", cuMemHostUnregister(start.cast())) });
    }

    unsafe fn read(&self, from: *const u8, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise; the copy has ended when this returns.
        self.context.with(|| unsafe {
            let service = self.service.0;
            cuda!(
                "reading device memory",
                cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from as u64, to.len(), service)
            )?;
            cuda!("reading device memory", cuStreamSynchronize(service))
        })
    }

    unsafe fn fill(
        &self,
        queue: &dyn Queue,
        start: *mut u32,
        value: u32,
        words: usize,
    ) -> Result<()> {
        let stream = downcast::<GpuStream>(queue)?.raw();
        // SAFETY: the caller's promise.
        self.context.with(|| unsafe {
            cuda!(
                "clearing a control block",
                cuMemsetD32Async(start as u64, value, words, stream)
            )
        })
    }

    fn is_capturing(&self, queue: &dyn Queue) -> Result<bool> {
        let stream = downcast::<GpuStream>(queue)?.raw();
        let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the job borrows the stream.
        self.context.with(|| unsafe {
            cuda!("using the stream", cuStreamIsCapturing(stream, &mut status))
        })?;
        Ok(status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    fn fence(&self, queue: &dyn Queue) -> Result<Box<dyn Fence>> {
        let stream = downcast::<GpuStream>(queue)?.raw();
        let flags = sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        let idle = self.events.idle.lock().pop();
        // SAFETY: the event is this context's, and the job borrows the stream.
        self.context.with(|| unsafe {
            let raw = idle.map_or_else(
                || cuda_get!("creating an event", cuEventCreate(flags)).map(Handle),
                Ok,
            )?;
            let event = Event {
                raw,
                home: self.events.clone(),
            };
            cuda!("running the job", cuEventRecord(raw.0, stream))?;
            Ok(Box::new(event) as _)
        })
    }

    fn chip(&self) -> Chip {
        self.chip
    }

    fn doorbell(&self) -> Option<&Arc<Doorbell>> {
        Some(&self.doorbell)
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        for start in std::mem::take(self.spare.get_mut()).into_values().flatten() {
            // SAFETY: it is spare.
            unsafe { self.release(start) };
        }
        // SAFETY: the stream is ours, and idle.
        let _ = self
            .context
            .with(|| unsafe { cuda!("destroying", cuStreamDestroy_v2(self.service.0)) });
    }
}

/// Events are reused, since creating one takes as long as a launch.
struct Events {
    context: Context,
    idle: Mutex<Vec<Handle<sys::CUevent>>>,
}

impl Drop for Events {
    fn drop(&mut self) {
        for event in self.idle.get_mut().drain(..) {
            // SAFETY: the event is ours.
            let _ = self
                .context
                .with(|| unsafe { cuda!("destroying", cuEventDestroy_v2(event.0)) });
        }
    }
}

struct Event {
    raw: Handle<sys::CUevent>,
    home: Arc<Events>,
}

impl Fence for Event {
    fn is_passed(&self) -> Result<bool> {
        // SAFETY: the event is ours.
        self.home
            .context
            .with(|| match unsafe { sys::cuEventQuery(self.raw.0) } {
                sys::CUresult::CUDA_ERROR_NOT_READY => Ok(false),
                result => check("running the job", result).map(|()| true),
            })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.home.idle.lock().push(self.raw);
    }
}
