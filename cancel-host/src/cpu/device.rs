//! The host's own memory, playing the device's.

use std::alloc::{self, Layout};
use std::sync::{Arc, LazyLock};

use cancel_device::control::DeviceWords;

use super::stream::{Command, Handle};
use crate::backend::{Chip, Device, Fence, Queue, downcast};
use crate::doorbell::Doorbell;
use crate::pool::Pool;
use crate::{Error, Result};

pub static POOL: LazyLock<Result<Arc<Pool>>> = LazyLock::new(|| Pool::new(Box::new(Cpu)));

struct Cpu;

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, align_of::<DeviceWords>())
        .expect("no pool or ledger is that large")
}

impl Device for Cpu {
    fn alloc(&self, bytes: usize) -> Result<*mut u8> {
        // SAFETY: no pool or ledger is empty.
        let start = unsafe { alloc::alloc_zeroed(layout(bytes)) };
        Some(start)
            .filter(|start| !start.is_null())
            .ok_or_else(|| Error::invalid(format!("there is no room for {bytes} bytes")))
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

    fn fence(&self, queue: &dyn Queue) -> Result<Box<dyn Fence>> {
        Ok(Box::new(downcast::<Handle>(queue)?.fence()?))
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
