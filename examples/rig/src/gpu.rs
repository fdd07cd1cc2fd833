//! A GPU, through cust.

use std::borrow::Cow;
use std::path::Path;

pub use cancel_host::Module;
use cancel_host::{Error, Result};
use cust::context::{Context, CurrentContext};
pub use cust::memory::DeviceBuffer;
pub use cust::stream::Stream;
use cust::stream::StreamFlags;

use crate::Kernels;

pub type Kernel<'m> = cancel_host::Kernel<cust::function::Function<'m>>;

/// The PTX of a device crate: what was embedded at build time, unless the variable
/// `CANCEL_PTX_OVERRIDE` names a folder with other builds, such as another backend's.
#[inline(always)]
pub fn ptx(kernels: Kernels) -> Result<Cow<'static, str>> {
    macro_rules! embedded {
        ($file:literal) => {
            (
                $file,
                include_str!(concat!(env!("CANCEL_PTX_DIR"), "/", $file)),
            )
        };
    }
    let (file, embedded) = match kernels {
        Kernels::Examples => embedded!("examples.ptx"),
        Kernels::Tests => embedded!("tests.ptx"),
        Kernels::Bench => embedded!("bench.ptx"),
    };
    let Some(folder) = std::env::var_os("CANCEL_PTX_OVERRIDE") else {
        return Ok(embedded.into());
    };
    let path = Path::new(&folder).join(file);
    let read = std::fs::read_to_string(&path);
    read.map(Cow::from)
        .map_err(|error| Error::Invalid(format!("cannot read {}: {error}", path.display())))
}

/// Which compiler wrote the PTX: `nvvm` or `nvptx`.
pub fn backend(ptx: &str) -> &'static str {
    if ptx.contains("NVIDIA NVVM Compiler") {
        "nvvm"
    } else {
        "nvptx"
    }
}

/// A GPU and its primary context.
pub struct Device {
    device: cust::device::Device,
    context: Context,
}

impl Device {
    fn open(ordinal: usize) -> Result<Self> {
        let device = cust::device::Device::get_device(ordinal as u32)?;
        Ok(Self {
            device,
            context: Context::new(device)?,
        })
    }

    /// The first GPU, current on this thread.
    pub fn first() -> Result<Self> {
        cancel_host::gpu_count()?;
        Self::open(0)
    }

    pub fn all() -> Result<Vec<Self>> {
        (0..cancel_host::gpu_count()?).map(Self::open).collect()
    }

    /// Makes it the one on which this thread allocates and copies.
    pub fn enter(&self) -> Result<()> {
        Ok(CurrentContext::set_current(&self.context)?)
    }

    pub fn name(&self) -> Result<String> {
        Ok(self.device.name()?)
    }

    #[inline(always)]
    pub fn load(&self, kernels: Kernels) -> Result<Module> {
        self.enter()?;
        Module::from_ptx(ptx(kernels)?, &[])
    }

    pub fn stream(&self) -> Result<Stream> {
        self.enter()?;
        Ok(Stream::new(StreamFlags::NON_BLOCKING, None)?)
    }
}
