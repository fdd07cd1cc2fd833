//! Memory that the device can reach, which is freed as a chore.

use std::alloc::{self, Layout};
use std::sync::Arc;

use super::chores::Chores;
use crate::Result;
use crate::backend::Device;

/// Pinning is by whole pages, which are no larger than this.
const PAGE: usize = 1 << 16;

pub struct Memory {
    pub on_device: *mut u8,
    /// Null unless it is pinned memory of the host's.
    pub on_host: *mut u8,
    pub bytes: usize,
    device: Arc<dyn Device>,
    chores: Arc<Chores>,
}

// SAFETY: it owns the memory, which any thread may free.
unsafe impl Send for Memory {}
// SAFETY: it only hands out the addresses.
unsafe impl Sync for Memory {}

fn pages(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, PAGE)
        .expect("a chunk is small")
        .pad_to_align()
}

impl Memory {
    pub fn on_device(
        device: &Arc<dyn Device>,
        chores: &Arc<Chores>,
        bytes: usize,
    ) -> Result<Arc<Self>> {
        Ok(Self::own(
            device,
            chores,
            device.alloc(bytes)?,
            std::ptr::null_mut(),
            bytes,
        ))
    }

    /// It is zeroed.
    pub fn pinned(
        device: &Arc<dyn Device>,
        chores: &Arc<Chores>,
        bytes: usize,
    ) -> Result<Arc<Self>> {
        let layout = pages(bytes);
        // SAFETY: the layout has a size. The memory is ours until it is unpinned.
        unsafe {
            let on_host = alloc::alloc_zeroed(layout);
            if on_host.is_null() {
                alloc::handle_alloc_error(layout);
            }
            let mapped = device.pin(on_host, layout.size());
            Ok(Self::own(
                device,
                chores,
                mapped.inspect_err(|_| alloc::dealloc(on_host, layout))?,
                on_host,
                bytes,
            ))
        }
    }

    fn own(
        device: &Arc<dyn Device>,
        chores: &Arc<Chores>,
        on_device: *mut u8,
        on_host: *mut u8,
        bytes: usize,
    ) -> Arc<Self> {
        Arc::new(Self {
            on_device,
            on_host,
            bytes,
            device: device.clone(),
            chores: chores.clone(),
        })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let (device, bytes) = (self.device.clone(), self.bytes);
        let [on_device, on_host] = [self.on_device, self.on_host].map(<*mut u8>::expose_provenance);
        self.chores.add(move || {
            let [on_device, on_host] =
                [on_device, on_host].map(std::ptr::with_exposed_provenance_mut::<u8>);
            // SAFETY: whatever could reach the memory held it, and the last rings are waited for.
            unsafe {
                if on_host.is_null() {
                    device.doorbell().inspect(|doorbell| doorbell.drain());
                    device.free(on_device, bytes);
                } else {
                    device.unpin(on_host);
                    alloc::dealloc(on_host, pages(bytes));
                }
            }
        });
    }
}
