//! What a context gives to jobs: memory, and the order of its streams.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::GpuStream;
use super::bindings::{self, Address};
use super::context::Context;
use super::driver::{Handle, cuda, cuda_get};
use super::events::Events;
use super::stack::StackLimit;
use super::user_graph;
use super::wire::GpuWire;
use crate::Result;
use crate::backend::{Chip, Device, Ending, Queue, Span};
use crate::doorbell::Doorbell;
use crate::pool::{self, Pool};

/// By the driver's number for their context.
static POOLS: Mutex<BTreeMap<u64, Weak<Pool>>> = Mutex::new(BTreeMap::new());

/// The context's pool, which lives while a module or a job uses it.
pub fn pool_of(context: Context) -> Result<Arc<Pool>> {
    let known = POOLS.lock().get(&context.id).and_then(Weak::upgrade);
    if let Some(pool) = known {
        return Ok(pool);
    }
    let chip = Chip {
        cycles_per_us: context.attribute(bindings::DEVICE_CLOCK_RATE)? / 1000,
        multiprocessors: context.multiprocessors()?,
    };
    let doorbell = Doorbell::new(Box::new(GpuWire::new(context)?));
    // SAFETY: the context is current.
    let service = context.with(|| unsafe {
        cuda_get!(
            "creating a stream",
            cuStreamCreate(bindings::STREAM_NON_BLOCKING)
        )
    })?;
    let made = pool::stocked(Arc::new(Gpu {
        context,
        service: Handle(service),
        events: Events::new(context),
        stack: StackLimit::new(context),
        chip,
        doorbell,
    }))?;
    // It was made outside the lock, since that may wait for a kernel. Another thread may have won.
    let mut pools = POOLS.lock();
    pools.retain(|_, pool| pool.strong_count() > 0);
    let pool = pools
        .get(&context.id)
        .and_then(Weak::upgrade)
        .unwrap_or_else(|| made.clone());
    pools.insert(context.id, Arc::downgrade(&pool));
    Ok(pool)
}

impl GpuStream {
    /// The pool of the stream's context.
    pub fn pool(&self) -> Result<Arc<Pool>> {
        pool_of(self.context()?)
    }
}

struct Gpu {
    context: Context,
    /// For our own copies, which must not wait for the user's streams.
    service: Handle,
    events: Arc<Events>,
    stack: StackLimit,
    chip: Chip,
    doorbell: Arc<Doorbell>,
}

impl Device for Gpu {
    fn alloc(&self, bytes: usize) -> Result<*mut u8> {
        // SAFETY: the context is current.
        let start = self
            .context
            .with(|| unsafe { cuda_get!("allocating device memory", cuMemAlloc_v2(bytes)) })?;
        Ok(start as *mut u8)
    }

    unsafe fn zero(&self, start: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.context.with(|| unsafe {
            cuda!(
                "zeroing device memory",
                cuMemsetD8Async(start as Address, 0, bytes, self.service.0)
            )?;
            cuda!("zeroing device memory", cuStreamSynchronize(self.service.0))
        })
    }

    unsafe fn free(&self, start: *mut u8, _: usize) {
        // SAFETY: the caller's promise. It fails only if the context took the memory with it.
        let _ = self
            .context
            .with(|| unsafe { cuda!("freeing", cuMemFree_v2(start as Address)) });
    }

    unsafe fn pin(&self, start: *mut u8, bytes: usize) -> Result<*mut u8> {
        // SAFETY: the caller's promise.
        self.context.with(|| unsafe {
            cuda!(
                "pinning host memory",
                cuMemHostRegister_v2(start.cast(), bytes, bindings::MEMHOSTREGISTER_DEVICEMAP)
            )?;
            let mapped = cuda_get!(
                "mapping host memory",
                cuMemHostGetDevicePointer_v2(start.cast(), 0)
            );
            Ok(mapped.inspect_err(|_| self.unpin(start))? as *mut u8)
        })
    }

    unsafe fn unpin(&self, start: *mut u8) {
        // SAFETY: as in `free`.
        let _ = self
            .context
            .with(|| unsafe { cuda!("unpinning", cuMemHostUnregister(start.cast())) });
    }

    unsafe fn read(&self, from: *const u8, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise; the copy has ended when this returns.
        self.context.with(|| unsafe {
            cuda!(
                "reading device memory",
                cuMemcpyDtoHAsync_v2(
                    to.as_mut_ptr().cast(),
                    from as Address,
                    to.len(),
                    self.service.0
                )
            )?;
            cuda!("reading device memory", cuStreamSynchronize(self.service.0))
        })
    }

    unsafe fn write(&self, to: *mut u8, from: &[u8]) -> Result<()> {
        // SAFETY: as in `read`.
        self.context.with(|| unsafe {
            cuda!(
                "writing device memory",
                cuMemcpyHtoDAsync_v2(
                    to as Address,
                    from.as_ptr().cast(),
                    from.len(),
                    self.service.0
                )
            )?;
            cuda!("writing device memory", cuStreamSynchronize(self.service.0))
        })
    }

    unsafe fn fill(
        &self,
        queue: &dyn Queue,
        start: *mut u32,
        value: u32,
        words: usize,
    ) -> Result<()> {
        let stream = GpuStream::raw_in(queue, self.context)?;
        // SAFETY: the caller's promise.
        self.context.with(|| unsafe {
            cuda!(
                "setting device memory",
                cuMemsetD32Async(start as Address, value, words, stream)
            )
        })
    }

    fn is_capturing(&self, queue: &dyn Queue) -> Result<bool> {
        let (stream, mut status) = (GpuStream::raw_in(queue, self.context)?, 0);
        // SAFETY: the job borrows the stream.
        self.context.with(|| unsafe {
            cuda!("using the stream", cuStreamIsCapturing(stream, &mut status))
        })?;
        Ok(status != 0)
    }

    fn keep_with_capture(&self, queue: &dyn Queue, kept: Box<dyn Send>) -> Result<()> {
        let stream = GpuStream::raw_in(queue, self.context)?;
        // SAFETY: the job borrows the stream, and has just found it being captured.
        self.context
            .with(|| unsafe { user_graph::keep_with_capture(stream, kept) })
    }

    unsafe fn track(
        &self,
        queue: &dyn Queue,
        ending: Ending,
        work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Arc<dyn Span>> {
        let stream = GpuStream::raw_in(queue, self.context)?;
        // Another thread cannot name this one's own stream.
        let ending = Ending {
            may_need_cancel: ending.may_need_cancel && !queue.is_per_thread(),
            ..ending
        };
        // SAFETY: the job borrows the stream, and the caller's promise.
        unsafe { self.events.around(stream, ending, work) }
    }

    fn leave_stack_room(&self, percent: u32) -> Result<()> {
        self.stack.leave_room(percent)
    }

    fn has_surplus(&self) -> bool {
        self.events.has_surplus()
    }

    fn trim(&self) {
        self.events.trim();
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
        // SAFETY: the stream is ours, and idle.
        let _ = self
            .context
            .with(|| unsafe { cuda!("destroying", cuStreamDestroy_v2(self.service.0)) });
    }
}
