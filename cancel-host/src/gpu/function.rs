//! A kernel's code on a GPU.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use cancel_device::control::Launch;
use cancel_ptx::{Finished, Kernel};
use parking_lot::Mutex;

use super::bindings::{self, LaunchConfig};
use super::code::{Code, Loader, Native, registers, update_attribute};
use super::driver::{Handle, cuda, cuda_get};
use super::{GpuStream, registers::load_limited};
use crate::attribute::Attribute;
use crate::backend::{Compiled, Footprint, Function, Queue};
use crate::doorbell::Table;
use crate::packed::Packed;
use crate::size::LaunchSize;
use crate::{Error, MAX_DYNAMIC_SHARED_BYTES, Result};

/// What a kernel can be compiled again from.
pub struct Source<M> {
    pub finished: Finished,
    pub load: Loader<M>,
}

/// A kernel, and perhaps a copy of it with fewer registers.
pub struct GpuFunction<M: Native> {
    first: GpuCopy<M>,
    /// Set once it is known whether one is needed.
    limited: OnceLock<Option<GpuCopy<M>>>,
    source: Option<Arc<Source<M>>>,
}

struct GpuCopy<M: Native> {
    code: Arc<Code<M>>,
    raw: Handle,
    kernel: Kernel,
    /// The latest block size and shared memory, and how many such blocks are resident.
    resident: Mutex<([u32; 2], u32)>,
}

impl<M: Native> GpuFunction<M> {
    /// The context must be current.
    pub fn new(
        code: Arc<Code<M>>,
        kernel: &Kernel,
        source: Option<Arc<Source<M>>>,
    ) -> Result<Self> {
        let first = GpuCopy::new(code, kernel)?;
        // All the dynamic shared memory that the plain kernel could have is still the user's. Ours is
        // padded to the alignment of that, which no compiler makes more than 1 KiB.
        update_attribute(first.raw, MAX_DYNAMIC_SHARED_BYTES, |bytes| {
            bytes + kernel.added_shared_bytes.next_multiple_of(1024) as i32
        })?;
        first
            .code
            .pool
            .device
            .leave_stack_room(kernel.added_stack_percent)?;
        Ok(Self {
            first,
            limited: OnceLock::new(),
            source,
        })
    }

    /// Loading waits for running kernels.
    fn load_limited(&self) -> Result<()> {
        let (GpuCopy { code, kernel, .. }, Some(source), None) =
            (&self.first, &self.source, self.limited.get())
        else {
            return Ok(());
        };
        code.context.with(|| {
            let copy = load_limited(code, &source.finished, kernel, &source.load)?;
            let copy = copy
                .map(|copy| GpuCopy::new(Arc::new(copy), kernel))
                .transpose()?;
            let _ = self.limited.set(copy);
            Ok(())
        })
    }
}

impl<M: Native> Function for GpuFunction<M> {
    fn prepare(&self) -> Result<()> {
        match self.first.code.pool.chores.is_idle() {
            true => self.load_limited(),
            false => Ok(()),
        }
    }

    fn prepare_for_full_grid(&self) -> Result<()> {
        self.load_limited()
    }

    fn set_attribute(&self, attribute: u32, value: i32) -> Result<()> {
        let first = &self.first;
        first
            .code
            .context
            .with(|| update_attribute(first.raw, attribute, |_| value).map(drop))
    }

    /// The copy with all its registers is the faster, unless the other has more blocks resident.
    fn copy_for(&self, blocks: u64, threads: u32, shared: u32) -> Result<(&dyn Compiled, u32)> {
        let first = &self.first;
        first
            .code
            .pool
            .device
            .leave_stack_room(first.kernel.added_stack_percent)?;
        let resident = first.resident_blocks(threads, shared)?;
        if resident == 0 && first.resident_blocks(32, shared)? > 0 {
            self.load_limited()?;
        }
        let Some(Some(limited)) = self.limited.get().filter(|_| u64::from(resident) < blocks)
        else {
            return Ok((first, resident));
        };
        // The user can reach only the first to set these.
        first.code.context.with(|| {
            bindings::FUNC_SETTABLE
                .into_iter()
                .try_for_each(|attribute| {
                    let value = update_attribute(first.raw, attribute, |value| value)?;
                    update_attribute(limited.raw, attribute, |_| value).map(drop)
                })
        })?;
        let more = limited.resident_blocks(threads, shared)?;
        Ok(if more > resident {
            (limited, more)
        } else {
            (first, resident)
        })
    }
}

impl<M: Native> GpuCopy<M> {
    fn new(code: Arc<Code<M>>, kernel: &Kernel) -> Result<Self> {
        Ok(Self {
            raw: code.function(&kernel.symbol)?,
            code,
            kernel: kernel.clone(),
            resident: Mutex::default(),
        })
    }

    fn resident_blocks(&self, threads: u32, shared: u32) -> Result<u32> {
        let (size, blocks) = *self.resident.lock();
        // The user may have raised the limit on shared memory since nothing fitted.
        if size == [threads, shared] && blocks != 0 {
            return Ok(blocks);
        }
        // SAFETY: the function is loaded.
        let each = self.code.context.with(|| unsafe {
            cuda_get!(
                "sizing a grid",
                cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    self.raw.0,
                    threads as i32,
                    shared as usize
                )
            )
        })?;
        let blocks = each as u32 * self.code.pool.device.chip().multiprocessors;
        *self.resident.lock() = ([threads, shared], blocks);
        Ok(blocks)
    }

    /// Names our own shared memory, if that may be why the driver refused a launch.
    fn explain(&self, mut error: Error, size: &LaunchSize) -> Error {
        if let (
            Error::Driver {
                code: bindings::ERROR_INVALID_VALUE,
                message,
                ..
            },
            added @ 1..,
            1..,
        ) = (&mut error, self.kernel.added_shared_bytes, size.shared)
        {
            *message += &format!(
                "; stopping this kernel takes {added} bytes of the block's shared memory: if you asked for all there is, ask for that much less"
            );
        }
        error
    }
}

impl<M: Native> Compiled for GpuCopy<M> {
    fn bells(&self) -> Option<&Arc<Table>> {
        Some(self.code.bells())
    }

    fn footprint(&self) -> Result<Option<Footprint>> {
        self.code.context.with(|| {
            let local_bytes =
                update_attribute(self.raw, bindings::FUNC_LOCAL_SIZE_BYTES, |bytes| bytes)? as u32;
            Ok(Some(Footprint {
                registers: registers(self.raw)?,
                local_bytes,
            }))
        })
    }

    unsafe fn launch(
        &self,
        queue: &dyn Queue,
        size: &LaunchSize,
        attributes: &[Attribute],
        args: &Packed,
        mut hidden: Launch,
    ) -> Result<()> {
        let stream = GpuStream::raw_in(queue, self.code.context)?;
        let mut next = args.bytes.as_ptr().cast_mut().cast::<c_void>();
        let starts = self.kernel.params.iter().map(|&size| {
            let start = next;
            next = next.wrapping_byte_add(size);
            start
        });
        let mut params: Vec<_> = starts.chain([(&raw mut hidden).cast()]).collect();
        let config = LaunchConfig::new(size, stream, attributes);
        // SAFETY: the caller's promise. The driver copies each parameter's bytes before it returns.
        let launched = self.code.context.with(|| unsafe {
            cuda!(
                "launching",
                cuLaunchKernelEx(
                    &config,
                    self.raw.0,
                    params.as_mut_ptr(),
                    std::ptr::null_mut()
                )
            )
        });
        launched.map_err(|error| self.explain(error, size))
    }
}
