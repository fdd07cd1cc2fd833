//! What a job needs from a GPU, or from the CPU executor in its place.

use std::any::Any;
use std::sync::Arc;

use cancel_device::control::Launch;

use crate::args::Packed;
use crate::doorbell::{Doorbell, Table};
use crate::shape::Shape;
use crate::{Error, Result};

/// A stream that jobs can launch on: cust's, cudarc's or the CPU executor's.
pub trait Stream {
    #[doc(hidden)]
    fn queue(&self) -> Result<Arc<dyn Queue>>;
}

impl<S: Stream + ?Sized> Stream for &S {
    fn queue(&self) -> Result<Arc<dyn Queue>> {
        (**self).queue()
    }
}

/// A stream. It may be used only while the [`Stream`] that it came from is borrowed.
pub trait Queue: Any + Send + Sync {
    /// The same for all handles of one stream.
    fn id(&self) -> usize;
    /// Whether the handle means another stream on each host thread.
    fn is_per_thread(&self) -> bool {
        false
    }
    fn begin_capture(&self) -> Result<()>;
    fn end_capture(&self) -> Result<Box<dyn Recording>>;
}

/// The concrete type of a queue, if it belongs to the same backend as the caller.
pub fn downcast<Q: Queue>(queue: &dyn Queue) -> Result<&Q> {
    let message = "a GPU kernel needs a GPU stream, and a CPU executor's kernel a `cpu::Stream`";
    (queue as &dyn Any)
        .downcast_ref()
        .ok_or_else(|| Error::invalid(message))
}

/// A context. Addresses are the device's, and must lie in what `alloc` returned.
pub trait Device: Send + Sync {
    /// Zeroed device memory.
    fn alloc(&self, bytes: usize) -> Result<*mut u8>;
    unsafe fn free(&self, start: *mut u8, bytes: usize);
    /// Lets the device reach host memory, and returns its address there.
    unsafe fn pin(&self, start: *mut u8, bytes: usize) -> Result<*mut u8>;
    unsafe fn unpin(&self, start: *mut u8);
    /// Reads at once, without waiting for any stream of the user's.
    unsafe fn read(&self, from: *const u8, to: &mut [u8]) -> Result<()>;
    /// Queues the setting of so many words.
    unsafe fn fill(
        &self,
        queue: &dyn Queue,
        start: *mut u32,
        value: u32,
        words: usize,
    ) -> Result<()>;
    fn is_capturing(&self, queue: &dyn Queue) -> Result<bool>;
    /// Marks the present end of the queue.
    fn fence(&self, queue: &dyn Queue) -> Result<Box<dyn Fence>>;
    fn chip(&self) -> Chip;
    fn doorbell(&self) -> Option<&Arc<Doorbell>>;
}

/// What a device is like.
#[derive(Clone, Copy)]
pub struct Chip {
    pub cycles_per_us: u32,
    pub multiprocessors: u32,
}

/// A point in a queue. An error means that there is nothing left to wait for.
pub trait Fence: Send + Sync {
    fn is_passed(&self) -> Result<bool>;
}

/// A kernel's code.
pub trait Function: Send + Sync {
    /// How many blocks of this size the device holds at once.
    fn resident_blocks(&self, threads: u32, shared: u32) -> Result<u32>;
    /// Its module's bells.
    fn bells(&self) -> Option<&Arc<Table>>;
    /// `args` fit the kernel's parameters.
    unsafe fn launch(
        &self,
        queue: &dyn Queue,
        shape: &Shape,
        args: &Packed,
        hidden: Launch,
    ) -> Result<()>;
}

/// The launches that a capture recorded, ready to be replayed.
pub trait Recording: Send + Sync {
    unsafe fn replay(&self, queue: &dyn Queue) -> Result<()>;
}
