//! A kernel's code on a GPU.

use std::ffi::c_void;

use cancel_device::control::Launch;
use parking_lot::Mutex;

use super::GpuStream;
use super::context::{Context, Handle};
use super::driver::{cuda, cuda_get, sys};
use crate::Result;
use crate::args::Packed;
use crate::backend::{Function, Queue, downcast};
use crate::shape::Shape;

/// One compilation of a kernel.
pub struct Variant {
    pub symbol: String,
    raw: Handle<sys::CUfunction>,
    pub registers: u32,
    /// Its stack and its spills.
    pub local_bytes: u32,
    /// The largest block that its registers allow.
    pub most_threads: u32,
}

impl Variant {
    /// # Safety
    /// `raw` must be a function of the current context.
    pub unsafe fn new(symbol: &str, raw: sys::CUfunction) -> Result<Self> {
        use sys::CUfunction_attribute::*;
        // SAFETY: the caller's promise.
        let attribute =
            |which| unsafe { cuda_get!("loading a kernel", cuFuncGetAttribute(which, raw)) };
        Ok(Self {
            symbol: symbol.into(),
            raw: Handle(raw),
            local_bytes: attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as u32,
            registers: attribute(CU_FUNC_ATTRIBUTE_NUM_REGS)? as u32,
            most_threads: attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as u32,
        })
    }
}

/// Its handles live as long as their module, which the public `Kernel` borrows or holds.
pub struct GpuFunction {
    context: Context,
    /// The one that the user sees, and then copies with ever fewer registers.
    variants: Vec<Variant>,
    params: Vec<usize>,
    multiprocessors: u32,
    /// The latest answer of `resident_blocks`, by its arguments.
    resident: Mutex<Option<([u32; 2], u32)>>,
}

impl GpuFunction {
    pub fn new(context: Context, variants: Vec<Variant>, params: Vec<usize>) -> Result<Self> {
        let multiprocessors =
            context.attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        Ok(Self {
            context,
            variants,
            params,
            multiprocessors,
            resident: Mutex::new(None),
        })
    }

    /// The first variant that can run blocks of this size. The context must be current.
    fn variant(&self, threads: u32, shared: u32) -> Result<sys::CUfunction> {
        let written = self.variants[0].raw.0;
        let fitting = self
            .variants
            .iter()
            .find(|variant| variant.most_threads >= threads);
        let raw = fitting.map_or(written, |variant| variant.raw.0);
        if raw != written && shared > 0 {
            // The user can raise this limit only on the kernel that they see.
            let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: see `GpuFunction`.
            unsafe {
                let bytes = cuda_get!("launching", cuFuncGetAttribute(limit, written))?;
                cuda!("launching", cuFuncSetAttribute(raw, limit, bytes))?;
            }
        }
        Ok(raw)
    }
}

impl Function for GpuFunction {
    fn resident_blocks(&self, threads: u32, shared: u32) -> Result<u32> {
        let known = *self.resident.lock();
        if let Some((_, blocks)) =
            known.filter(|&(asked, blocks)| asked == [threads, shared] && blocks > 0)
        {
            return Ok(blocks);
        }
        // SAFETY: see `GpuFunction`.
        let each = self.context.with(|| unsafe {
            let raw = self.variant(threads, shared)?;
            cuda_get!(
                "sizing a grid",
                cuOccupancyMaxActiveBlocksPerMultiprocessor(raw, threads as i32, shared as usize)
            )
        })?;
        let blocks = each as u32 * self.multiprocessors;
        *self.resident.lock() = Some(([threads, shared], blocks));
        Ok(blocks)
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
            let raw = self.variant(bx * by * bz, shape.shared)?;
            let (params, extra) = (params.as_mut_ptr(), std::ptr::null_mut());
            cuda!(
                "launching",
                cuLaunchKernel(
                    raw,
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
