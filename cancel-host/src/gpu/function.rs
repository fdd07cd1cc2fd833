//! A kernel's code on a GPU.

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;

use cancel_device::control::Launch;
use parking_lot::Mutex;

use super::GpuStream;
use super::context::{Context, Handle};
use super::driver::{cuda, cuda_get, sys};
use crate::Result;
use crate::args::Packed;
use crate::backend::{Function, Queue, downcast};
use crate::doorbell::Table;
use crate::shape::Shape;

pub struct GpuFunction {
    pub context: Context,
    pub raw: Handle<sys::CUfunction>,
    /// The size of each of the user's parameters.
    pub params: Vec<usize>,
    pub multiprocessors: u32,
    pub bells: Arc<Table>,
    /// The latest block size and shared memory, and how many such blocks are resident.
    pub resident: Mutex<([u32; 2], u32)>,
    /// Keeps `raw` and `bells` loaded.
    pub _module: Arc<dyn Any + Send + Sync>,
}

impl Function for GpuFunction {
    fn resident_blocks(&self, threads: u32, shared: u32) -> Result<u32> {
        let (shape, blocks) = *self.resident.lock();
        // The user may have raised the limit on shared memory since nothing fitted.
        if shape == [threads, shared] && blocks != 0 {
            return Ok(blocks);
        }
        // SAFETY: the function is loaded.
        let each = self.context.with(|| unsafe {
            cuda_get!(
                "sizing a grid",
                cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    self.raw.0,
                    threads as i32,
                    shared as usize
                )
            )
        })?;
        let blocks = each as u32 * self.multiprocessors;
        *self.resident.lock() = ([threads, shared], blocks);
        Ok(blocks)
    }

    fn bells(&self) -> Option<&Arc<Table>> {
        Some(&self.bells)
    }

    unsafe fn launch(
        &self,
        queue: &dyn Queue,
        shape: &Shape,
        args: &Packed,
        mut hidden: Launch,
    ) -> Result<()> {
        let stream = downcast::<GpuStream>(queue)?.raw();
        let mut next = args.bytes.as_ptr().cast_mut().cast::<c_void>();
        let starts = self.params.iter().map(|&size| {
            let start = next;
            next = next.wrapping_byte_add(size);
            start
        });
        let mut params: Vec<_> = starts.chain([(&raw mut hidden).cast()]).collect();
        let ([gx, gy, gz], [bx, by, bz]) = (shape.grid.0, shape.block.0);
        // SAFETY: the caller's promise. The driver copies each parameter's bytes before it returns.
        self.context.with(|| unsafe {
            let (params, extra) = (params.as_mut_ptr(), std::ptr::null_mut());
            cuda!(
                "launching",
                cuLaunchKernel(
                    self.raw.0,
                    gx,
                    gy,
                    gz,
                    bx,
                    by,
                    bz,
                    shape.shared,
                    stream,
                    params,
                    extra
                )
            )
        })
    }
}
