//! The host's own memory, playing the device's.

use std::alloc::{self, Layout};
use std::sync::{Arc, LazyLock};

use cancel_device::control::DeviceWords;

use super::stream::{Command, Handle};
use crate::backend::{Chip, Device, Ending, Queue, Span, downcast};
use crate::doorbell::Doorbell;
use crate::pool::{self, Pool};
use crate::{Error, Result};

pub static POOL: LazyLock<Result<Arc<Pool>>> = LazyLock::new(|| pool::stocked(Arc::new(Cpu)));

struct Cpu;

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, align_of::<DeviceWords>())
        .expect("no pool or ledger is that large")
}

impl Device for Cpu {
    fn alloc(&self, bytes: usize) -> Result<*mut u8> {
        // SAFETY: no pool or ledger is empty.
        let start = unsafe { alloc::alloc(layout(bytes)) };
        Some(start)
            .filter(|start| !start.is_null())
            .ok_or_else(|| Error::invalid(format!("there is no room for {bytes} bytes")))
    }

    unsafe fn zero(&self, start: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { start.write_bytes(0, bytes) };
        Ok(())
    }

    unsafe fn free(&self, start: *mut u8, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { alloc::dealloc(start, layout(bytes)) }
    }

    unsafe fn pin(&self, start: *mut u8, _: usize) -> Result<*mut u8> {
        Ok(start)
    }

    unsafe fn unpin(&self, _: *mut u8) {}

    unsafe fn read(&self, from: *const u8, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { from.copy_to_nonoverlapping(to.as_mut_ptr(), to.len()) };
        Ok(())
    }

    unsafe fn write(&self, to: *mut u8, from: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { to.copy_from_nonoverlapping(from.as_ptr(), from.len()) };
        Ok(())
    }

    unsafe fn fill(
        &self,
        queue: &dyn Queue,
        start: *mut u32,
        value: u32,
        words: usize,
    ) -> Result<()> {
        let start = start.expose_provenance();
        downcast::<Handle>(queue)?.send(Command::Fill {
            start,
            value,
            words,
        });
        Ok(())
    }

    fn is_capturing(&self, queue: &dyn Queue) -> Result<bool> {
        Ok(downcast::<Handle>(queue)?.is_capturing())
    }

    unsafe fn track(
        &self,
        queue: &dyn Queue,
        ending: Ending,
        work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Arc<dyn Span>> {
        let stream = downcast::<Handle>(queue)?;
        let before = stream.fence()?;
        work()?;
        if let Some([from, to]) = ending.count {
            stream.send(Command::CopyCount { from, to });
        }
        Ok(Arc::new([before, stream.fence()?]))
    }

    fn chip(&self) -> Chip {
        Chip {
            cycles_per_us: 1000,
            multiprocessors: 1,
        }
    }

    fn doorbell(&self) -> Option<&Arc<Doorbell>> {
        None
    }
}
