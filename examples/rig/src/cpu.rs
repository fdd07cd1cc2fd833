//! The CPU executor as a device.

use cancel_host::Result;
pub use cancel_host::cpu::{DeviceBuffer, Module, Stream};

use crate::Kernels;

pub type Kernel<'m> = cancel_host::Kernel<cancel_host::cpu::Function>;

pub struct Device(());

impl Device {
    pub fn first() -> Result<Self> {
        Ok(Self(()))
    }

    /// Two, so that programs for several GPUs have something to split their work over.
    pub fn all() -> Result<Vec<Self>> {
        Ok(vec![Self(()), Self(())])
    }

    pub fn enter(&self) -> Result<()> {
        Ok(())
    }

    pub fn name(&self) -> Result<String> {
        Ok("the CPU executor".into())
    }

    /// The program must link the device crate: `use its_name as _;`.
    pub fn load(&self, _: Kernels) -> Result<Module> {
        Ok(Module::new())
    }

    pub fn stream(&self) -> Result<Stream> {
        Ok(Stream::new())
    }
}
