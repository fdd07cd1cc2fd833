//! A kernel's code on a GPU.

use std::ffi::c_void;

use cancel_device::control::Launch;
use parking_lot::Mutex;

use super::context::{Context, Handle};
use super::driver::{cuda, cuda_get, sys};
use super::{GpuStream, registers};
use crate::Result;
use crate::args::Packed;
use crate::backend::{Footprint, Function, Queue, downcast};
use crate::shape::Shape;

const SETTABLE: [sys::CUfunction_attribute; 2] = [
    sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
    sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
];

/// One compilation of a kernel.
pub struct Variant {
    raw: Handle<sys::CUfunction>,
    pub registers: u32,
    /// Its stack and its spills.
    pub local_bytes: u32,
}

impl Variant {
    /// # Safety
    /// `raw` must be a function of the current context.
    pub unsafe fn new(raw: sys::CUfunction) -> Result<Self> {
        use sys::CUfunction_attribute::*;
        // SAFETY: the caller's promise.
        let attribute =
            |which| unsafe { cuda_get!("loading a kernel", cuFuncGetAttribute(which, raw)) };
        Ok(Self {
            raw: Handle(raw),
            local_bytes: attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as u32,
            registers: attribute(CU_FUNC_ATTRIBUTE_NUM_REGS)? as u32,
        })
    }
}

/// Its handles live as long as their module, which the public `Kernel` borrows or holds.
pub struct GpuFunction {
    context: Context,
    /// The kernel as it was written, and then copies with ever fewer registers.
    variants: Vec<Variant>,
    params: Vec<usize>,
    multiprocessors: u32,
    /// How many blocks of each variant are resident, for the latest block size and shared memory.
    resident: Mutex<([u32; 2], Vec<u32>)>,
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
            resident: Mutex::default(),
        })
    }

    /// The variant that [`registers`] has for a grid of `blocks`, and how many of them are resident.
    fn variant(&self, blocks: u64, threads: u32, shared: u32) -> Result<(&Variant, u32)> {
        let mut known = self.resident.lock();
        // The user may have raised the limit on shared memory since nothing fitted.
        if known.0 != [threads, shared] || known.1.iter().all(|&resident| resident == 0) {
            let count = |variant| {
                self.context
                    .with(|| self.count_resident(variant, threads, shared))
            };
            *known = (
                [threads, shared],
                self.variants.iter().map(count).collect::<Result<_>>()?,
            );
        }
        let first_with = |least| {
            known
                .1
                .iter()
                .position(|&resident| u64::from(resident) >= least)
        };
        let free = || {
            let is_free = |&at: &usize| registers::is_free(&self.variants[at], &self.variants[0]);
            let most = (0..known.1.len())
                .filter(is_free)
                .map(|at| known.1[at])
                .max()?;
            first_with(u64::from(most.max(1)))
        };
        let at = first_with(blocks).or_else(free).unwrap_or(0);
        Ok((&self.variants[at], known.1[at]))
    }

    /// The context must be current.
    fn count_resident(&self, variant: &Variant, threads: u32, shared: u32) -> Result<u32> {
        let (seen, raw) = (self.variants[0].raw.0, variant.raw.0);
        // SAFETY: see `GpuFunction`.
        let each = unsafe {
            // The user can set these only on the variant that they see.
            for attribute in SETTABLE.into_iter().filter(|_| raw != seen) {
                let value = cuda_get!("sizing a grid", cuFuncGetAttribute(attribute, seen))?;
                cuda!("sizing a grid", cuFuncSetAttribute(raw, attribute, value))?;
            }
            cuda_get!(
                "sizing a grid",
                cuOccupancyMaxActiveBlocksPerMultiprocessor(raw, threads as i32, shared as usize)
            )?
        };
        Ok(each as u32 * self.multiprocessors)
    }

    fn variant_for(&self, shape: &Shape) -> Result<(&Variant, u32)> {
        self.variant(shape.grid.count(), shape.block.count() as u32, shape.shared)
    }
}

impl Function for GpuFunction {
    fn resident_blocks(&self, threads: u32, shared: u32) -> Result<u32> {
        Ok(self.variant(u64::MAX, threads, shared)?.1)
    }

    fn footprint(&self, shape: &Shape) -> Result<Option<Footprint>> {
        let (
            &Variant {
                registers,
                local_bytes,
                ..
            },
            resident_blocks,
        ) = self.variant_for(shape)?;
        Ok(Some(Footprint {
            registers,
            local_bytes,
            resident_blocks,
        }))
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
        let raw = self.variant_for(shape)?.0.raw.0;
        // SAFETY: the caller's promise. The driver copies each parameter's bytes before it returns.
        self.context.with(|| unsafe {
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
