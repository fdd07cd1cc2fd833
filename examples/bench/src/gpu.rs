//! The GPU, and the data that all kernels share.

use anyhow::Result;
use cust::device::DeviceAttribute;
use cust::memory::{DeviceBuffer, LockedBuffer};
use rig::{Device, Module, Stream};

/// One for each thread of the wide grid.
pub const WORDS: usize = 1 << 30;
const FLOATS: usize = 1 << 28;

pub struct Gpu {
    pub words: DeviceBuffer<u32>,
    pub floats: DeviceBuffer<f32>,
    pub out: DeviceBuffer<u32>,
    /// The flag of the hand-rolled methods, a pinned 1 to copy to it, and the stream that does.
    pub flag: DeviceBuffer<u32>,
    pub one: LockedBuffer<u32>,
    pub side: Stream,
    pub stream: Stream,
    pub module: Module,
    pub multiprocessors: u32,
    pub device: Device,
}

impl Gpu {
    pub fn open(ptx: &str, cubin: Option<Vec<u8>>) -> Result<Self> {
        let device = Device::first()?;
        let gpu = Self {
            words: DeviceBuffer::zeroed(WORDS)?,
            floats: DeviceBuffer::zeroed(FLOATS)?,
            out: DeviceBuffer::zeroed(WORDS)?,
            flag: DeviceBuffer::zeroed(1)?,
            one: LockedBuffer::new(&1, 1)?,
            side: device.stream()?,
            stream: device.stream()?,
            module: match cubin {
                Some(cubin) => Module::from_cubin(cubin, ptx, &[])?,
                None => Module::from_ptx(ptx, &[])?,
            },
            multiprocessors: cust::device::Device::get_device(0)?
                .get_attribute(DeviceAttribute::MultiprocessorCount)?
                as u32,
            device,
        };
        cust::context::CurrentContext::synchronize()?;
        let (fill, stream) = (gpu.module.get_function("fill")?, &gpu.stream);
        let (words, floats) = (gpu.words.as_device_ptr(), gpu.floats.as_device_ptr());
        // SAFETY: there is a word for each thread.
        unsafe {
            cust::launch!(fill<<<(WORDS / 256) as u32, 256, 0, stream>>>(words, floats, FLOATS))?
        };
        stream.synchronize()?;
        Ok(gpu)
    }
}

/// Launches one of the benchmark's kernels with `$launch`, on the shared data and `$rest`.
macro_rules! on_data {
    ($gpu:expr, $($launch:ident)::+ ! ($($head:tt)*), ($($rest:expr),*) $(, $tail:expr)?) => {
        // SAFETY: the kernels stay within these buffers, which outlive every launch.
        unsafe {
            $($launch)::+!($($head)*(
                $gpu.words.as_device_ptr(), $gpu.words.len(), $gpu.floats.as_device_ptr(), $gpu.floats.len(),
                $gpu.out.as_device_ptr(), $($rest),*
            ) $(, $tail)?)
        }
    };
}
pub(crate) use on_data;
