//! A kernel's code on a GPU.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use cancel_device::control::Launch;
use cancel_ptx::{Finished, Kernel};
use parking_lot::Mutex;

use super::GpuStream;
use super::bindings::{self, LaunchConfig};
use super::code::{Code, Loader, Native, registers, update_attribute};
use super::driver::{Handle, cuda, cuda_get};
use super::registers::{Copies, load_copies};
use crate::attribute::Attribute;
use crate::backend::{Compiled, Footprint, Function, Queue};
use crate::doorbell::Table;
use crate::packed::Packed;
use crate::size::LaunchSize;
use crate::{Error, MAX_DYNAMIC_SHARED_BYTES, Result};

/// A roomy copy is for grids of which so many would be resident at once. It must not crowd out other kernels.
const SMALL_GRIDS_PER_CHIP: u64 = 4;

/// What a kernel can be compiled again from.
pub struct Source<M> {
    pub finished: Finished,
    pub load: Loader<M>,
}

/// A kernel, and its copies with other numbers of registers.
pub struct GpuFunction<M: Native> {
    first: GpuCopy<M>,
    /// Set once it is known which are needed.
    copies: OnceLock<Copies<GpuCopy<M>>>,
    source: Option<Arc<Source<M>>>,
}

struct GpuCopy<M: Native> {
    code: Arc<Code<M>>,
    raw: Handle,
    kernel: Kernel,
    /// The latest block size and shared memory, and how many such blocks are resident.
    resident: Mutex<([u32; 2], u32)>,
    /// The attributes that it last took from the first.
    attributes: Mutex<Option<[i32; bindings::FUNC_SETTABLE.len()]>>,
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
            copies: OnceLock::new(),
            source,
        })
    }

    /// Loading waits for running kernels.
    fn load_copies(&self) -> Result<()> {
        let (GpuCopy { code, kernel, .. }, Some(source), None) =
            (&self.first, &self.source, self.copies.get())
        else {
            return Ok(());
        };
        code.context.with(|| {
            let bind = |copy| GpuCopy::new(Arc::new(copy), kernel);
            let copies = load_copies(code, &source.finished, kernel, &source.load, bind)?;
            let _ = self.copies.set(copies);
            Ok(())
        })
    }
}

impl<M: Native> Function for GpuFunction<M> {
    fn prepare(&self) -> Result<()> {
        match self.first.code.pool.chores.is_idle() {
            true => self.load_copies(),
            false => Ok(()),
        }
    }

    fn prepare_for_full_grid(&self) -> Result<()> {
        self.load_copies()
    }

    fn set_attribute(&self, attribute: u32, value: i32) -> Result<()> {
        let first = &self.first;
        first
            .code
            .context
            .with(|| update_attribute(first.raw, attribute, |_| value).map(drop))
    }

    /// More registers are faster, unless fewer keep more blocks resident.
    fn copy_for(&self, blocks: u64, threads: u32, shared: u32) -> Result<(&dyn Compiled, u32)> {
        let first = &self.first;
        first
            .code
            .pool
            .device
            .leave_stack_room(first.kernel.added_stack_percent)?;
        let resident = first.resident_blocks(threads, shared)?;
        if resident == 0 && first.resident_blocks(32, shared)? > 0 {
            self.load_copies()?;
        }
        let is_small = |resident: u32| blocks <= u64::from(resident) / SMALL_GRIDS_PER_CHIP;
        let copy = match self.copies.get() {
            Some(copies) if u64::from(resident) < blocks => copies.limited.as_ref(),
            Some(copies) if is_small(resident) => copies.roomy.as_ref(),
            _ => None,
        };
        if let Some(copy) = copy {
            copy.follow(first)?;
            let with_copy = copy.resident_blocks(threads, shared)?;
            if with_copy > resident || is_small(with_copy) {
                return Ok((copy, with_copy));
            }
        }
        Ok((first, resident))
    }
}

impl<M: Native> GpuCopy<M> {
    fn new(code: Arc<Code<M>>, kernel: &Kernel) -> Result<Self> {
        Ok(Self {
            raw: code.function(&kernel.symbol)?,
            code,
            kernel: kernel.clone(),
            resident: Mutex::default(),
            attributes: Mutex::default(),
        })
    }

    /// Takes the attributes of the first copy, which is the only one that the user can reach.
    fn follow(&self, first: &Self) -> Result<()> {
        self.code.context.with(|| {
            let mut values = [0; bindings::FUNC_SETTABLE.len()];
            for (value, attribute) in values.iter_mut().zip(bindings::FUNC_SETTABLE) {
                *value = update_attribute(first.raw, attribute, |value| value)?;
            }
            if *self.attributes.lock() != Some(values) {
                for (value, attribute) in values.into_iter().zip(bindings::FUNC_SETTABLE) {
                    update_attribute(self.raw, attribute, |_| value)?;
                }
                *self.attributes.lock() = Some(values);
            }
            Ok(())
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
