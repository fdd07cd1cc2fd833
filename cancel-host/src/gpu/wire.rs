//! How a ring gets to the GPU: as writes and an empty kernel, on streams of our own.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::bindings::{self, LaunchConfig, WriteValue};
use super::context::Context;
use super::driver::{Handle, cuda, cuda_get};
use crate::Result;
use crate::doorbell::{Receipt, Wire, Write};
use crate::size::LaunchSize;

/// An empty kernel may have to wait for room, and then holds up its stream. So there are several.
const STREAMS: usize = 4;
/// The driver takes fewer than 256 at once.
const LARGEST_BATCH: usize = 255;

/// All that the kernel does is to say that it has run.
const PTX: &std::ffi::CStr = c"
.version 6.0
.target sm_70
.address_size 64
.visible .entry ring(.param .u64 arrived, .param .u32 number) {
    .reg .b64 %word;
    .reg .b32 %number;
    ld.param.u64 %word, [arrived];
    ld.param.u32 %number, [number];
    st.volatile.global.u32 [%word], %number;
    ret;
}";

/// For each stream, the number of its last sending that has arrived. It is our own memory, which the
/// driver only pins, so it outlives the context.
#[repr(C, align(4096))]
#[derive(Default)]
struct Arrived([AtomicU32; STREAMS]);

pub struct GpuWire {
    context: Context,
    module: Handle,
    kernel: Handle,
    /// Each with the number of its last sending.
    streams: Vec<(Handle, u32)>,
    arrived: Box<Arrived>,
    /// Its address on the device.
    mapped: u64,
}

impl GpuWire {
    pub fn new(context: Context) -> Result<Self> {
        // Whatever was made is freed by `drop`, if a later step fails.
        let mut wire = Self {
            context,
            module: Handle(null_mut()),
            kernel: Handle(null_mut()),
            streams: Vec::new(),
            arrived: Box::default(),
            mapped: 0,
        };
        // SAFETY: the context is current, and the memory stays ours until `drop` has unpinned it.
        context.with(|| unsafe {
            wire.module.0 = cuda_get!(
                "loading the doorbell",
                cuModuleLoadData(PTX.as_ptr().cast())
            )?;
            wire.kernel.0 = cuda_get!(
                "loading the doorbell",
                cuModuleGetFunction(wire.module.0, c"ring".as_ptr())
            )?;
            let (start, flags) = (
                wire.arrived.0[0].as_ptr().cast(),
                bindings::MEMHOSTREGISTER_DEVICEMAP,
            );
            cuda!(
                "pinning host memory",
                cuMemHostRegister_v2(start, size_of::<Arrived>(), flags)
            )?;
            wire.mapped = cuda_get!(
                "mapping host memory",
                cuMemHostGetDevicePointer_v2(start, 0)
            )?;
            let (mut least, mut greatest) = (0, 0);
            cuda!(
                "creating a stream",
                cuCtxGetStreamPriorityRange(&mut least, &mut greatest)
            )?;
            for stream in 0..STREAMS {
                let flags = bindings::STREAM_NON_BLOCKING;
                let raw = cuda_get!(
                    "creating a stream",
                    cuStreamCreateWithPriority(flags, greatest)
                )?;
                wire.streams.push((Handle(raw), 0));
                // The first launch on a stream is slow.
                wire.launch(stream)?;
            }
            Ok(())
        })?;
        Ok(wire)
    }

    /// The context must be current.
    fn launch(&mut self, stream: usize) -> Result<Receipt> {
        let (raw, sent) = &mut self.streams[stream];
        let (mut word, mut number) = (self.mapped + 4 * stream as u64, sent.wrapping_add(1));
        let mut params = [(&raw mut word).cast(), (&raw mut number).cast()];
        let one_thread = LaunchSize {
            grid: 1.into(),
            block: 1.into(),
            shared: 0,
        };
        let config = LaunchConfig::new(&one_thread, raw.0, &[]);
        // SAFETY: the handles are ours, and the kernel writes only to its stream's word.
        unsafe {
            cuda!(
                "ringing",
                cuLaunchKernelEx(&config, self.kernel.0, params.as_mut_ptr(), null_mut())
            )?;
            // Windows holds launches back until somebody asks about them.
            if cfg!(windows) {
                let _ = cuda!("ringing", cuStreamQuery(raw.0));
            }
        }
        *sent = number;
        Ok((stream, number))
    }

    /// How many sendings on the stream have not arrived.
    fn backlog(&self, stream: usize) -> u32 {
        self.streams[stream]
            .1
            .wrapping_sub(self.arrived.0[stream].load(Relaxed))
    }
}

impl Wire for GpuWire {
    fn send(&mut self, writes: &[Write]) -> Result<Receipt> {
        let stream = (0..STREAMS)
            .min_by_key(|&stream| self.backlog(stream))
            .unwrap_or(0);
        let (context, raw) = (self.context, self.streams[stream].0);
        context.with(|| {
            for batch in writes.chunks(LARGEST_BATCH) {
                let mut batch = Vec::from_iter(
                    batch
                        .iter()
                        .map(|&(address, value)| WriteValue::new(address, value)),
                );
                // SAFETY: the doorbell names only memory that is there until it has drained this.
                unsafe {
                    cuda!(
                        "ringing",
                        cuStreamBatchMemOp_v2(raw.0, batch.len() as u32, batch.as_mut_ptr(), 0)
                    )?
                };
            }
            self.launch(stream)
        })
    }

    fn has_arrived(&self, (stream, number): Receipt) -> bool {
        self.streams[stream].1.wrapping_sub(number) >= self.backlog(stream)
    }

    fn drain(&mut self) {
        for stream in (0..self.streams.len()).filter(|&stream| self.backlog(stream) > 0) {
            let raw = self.streams[stream].0;
            // SAFETY: the stream is ours. An error means that nothing runs any more.
            let _ = self
                .context
                .with(|| unsafe { cuda!("ringing", cuStreamSynchronize(raw.0)) });
        }
    }
}

impl Drop for GpuWire {
    fn drop(&mut self) {
        self.drain();
        // SAFETY: all are ours and idle. The driver refuses a handle that was never made.
        let _ = self.context.with(|| unsafe {
            for (raw, _) in &self.streams {
                let _ = cuda!("destroying", cuStreamDestroy_v2(raw.0));
            }
            let _ = cuda!(
                "unpinning",
                cuMemHostUnregister(self.arrived.0[0].as_ptr().cast())
            );
            cuda!("unloading the doorbell", cuModuleUnload(self.module.0))
        });
    }
}
