//! What a job needs from a GPU, or from the CPU executor in its place.

use std::any::Any;
use std::sync::Arc;

use cancel_device::control::Launch;

use crate::attribute::Attribute;
use crate::doorbell::{Doorbell, Table};
use crate::packed::Packed;
use crate::size::LaunchSize;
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
    /// Whether a capture that is under way was begun here, and not by the user.
    fn has_own_capture(&self) -> bool;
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
    fn alloc(&self, bytes: usize) -> Result<*mut u8>;
    /// At once, without waiting for any stream of the user's. So do `read` and `write`.
    unsafe fn zero(&self, start: *mut u8, bytes: usize) -> Result<()>;
    /// It may wait for every running kernel. So may `unpin` and `trim`.
    unsafe fn free(&self, start: *mut u8, bytes: usize);
    /// Lets the device reach host memory, and returns its address there.
    unsafe fn pin(&self, start: *mut u8, bytes: usize) -> Result<*mut u8>;
    unsafe fn unpin(&self, start: *mut u8);
    unsafe fn read(&self, from: *const u8, to: &mut [u8]) -> Result<()>;
    #[cfg_attr(not(feature = "driver"), expect(dead_code))]
    unsafe fn write(&self, to: *mut u8, from: &[u8]) -> Result<()>;
    /// Queues the setting of so many words.
    unsafe fn fill(
        &self,
        queue: &dyn Queue,
        start: *mut u32,
        value: u32,
        words: usize,
    ) -> Result<()>;
    fn is_capturing(&self, queue: &dyn Queue) -> Result<bool>;
    /// Drops `kept` once the graph that the queue is being captured into is gone, with all its instances.
    fn keep_with_capture(&self, _queue: &dyn Queue, _kept: Box<dyn Send>) -> Result<()> {
        Err(Error::invalid("only a GPU has graphs of the user's own"))
    }
    /// Runs `work`, which queues something. The memory that `ending` names must outlive that.
    unsafe fn track(
        &self,
        queue: &dyn Queue,
        ending: Ending,
        work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Arc<dyn Span>>;
    /// Gives each thread so much more stack than the user has asked for.
    #[cfg_attr(not(feature = "driver"), expect(dead_code))]
    fn leave_stack_room(&self, _percent: u32) -> Result<()> {
        Ok(())
    }
    /// Whether it keeps much that only a peak needed.
    fn has_surplus(&self) -> bool {
        false
    }
    fn trim(&self) {}
    fn chip(&self) -> Chip;
    fn doorbell(&self) -> Option<&Arc<Doorbell>>;
}

/// How some work in a queue ends.
#[derive(Clone, Copy)]
pub struct Ending {
    /// It may run until it is cancelled.
    #[cfg_attr(not(feature = "driver"), expect(dead_code))]
    pub may_need_cancel: bool,
    /// A count on the device, and the pinned memory that it is copied to afterwards.
    pub count: Option<[usize; 2]>,
}

/// What a device is like.
#[derive(Clone, Copy)]
pub struct Chip {
    pub cycles_per_us: u32,
    pub multiprocessors: u32,
}

/// Some work in a queue. Asking never blocks, and an error means that there is nothing left to wait for.
pub trait Span: Send + Sync {
    /// Whether all that was queued before it has ended.
    fn has_begun(&self) -> Result<bool>;
    fn has_ended(&self) -> Result<bool>;
    /// Blocks until its stream is needed no more. That is at once, unless another thread holds the driver up.
    fn release_stream(&self) {}
}

/// A kernel.
pub trait Function: Send + Sync {
    /// The user has asked for it.
    #[cfg_attr(not(feature = "driver"), expect(dead_code))]
    fn prepare(&self) -> Result<()> {
        Ok(())
    }
    /// As `prepare`, though that may wait for running kernels: every block of a launch must be resident.
    fn prepare_for_full_grid(&self) -> Result<()> {
        Ok(())
    }
    /// Sets a `CUfunction_attribute`.
    fn set_attribute(&self, _attribute: u32, _value: i32) -> Result<()> {
        Ok(())
    }
    /// The code to run for such a launch, and how many of its blocks the device holds at once.
    fn copy_for(&self, blocks: u64, threads: u32, shared: u32) -> Result<(&dyn Compiled, u32)>;
}

/// What each thread of a launch takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Footprint {
    /// 32-bit registers.
    pub registers: u32,
    /// For its stack and spills.
    pub local_bytes: u32,
}

/// A kernel's code.
pub trait Compiled {
    /// Its module's bells.
    fn bells(&self) -> Option<&Arc<Table>>;
    fn footprint(&self) -> Result<Option<Footprint>>;
    /// `args` fit the kernel's parameters.
    unsafe fn launch(
        &self,
        queue: &dyn Queue,
        size: &LaunchSize,
        attributes: &[Attribute],
        args: &Packed,
        hidden: Launch,
    ) -> Result<()>;
}

/// The launches that a capture recorded, ready to be replayed.
pub trait Recording: Send + Sync {
    unsafe fn replay(&self, queue: &dyn Queue) -> Result<()>;
}
