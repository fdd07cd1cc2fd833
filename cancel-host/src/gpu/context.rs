//! A CUDA context, and the one way to call the driver in it.

use super::bindings::{self, Raw};
use super::driver::{Handle, check, cuda, cuda_get, driver};
use crate::{Error, Result};

/// Names a context without keeping it alive.
#[derive(Clone, Copy)]
pub struct Context {
    pub raw: Handle,
    /// The driver's number for it, which is never reused.
    pub id: u64,
}

impl Context {
    pub fn current() -> Result<Self> {
        // SAFETY: it takes no other pointer.
        let raw = unsafe { cuda_get!("finding the context", cuCtxGetCurrent())? };
        if raw.is_null() {
            return Err(Error::NoContext);
        }
        // SAFETY: the driver has just named it.
        unsafe { Self::new(raw) }
    }

    /// # Safety
    /// `raw` must be a context.
    pub unsafe fn new(raw: Raw) -> Result<Self> {
        let mut id = 0;
        // SAFETY: the caller's promise.
        unsafe { cuda!("finding the context", cuCtxGetId(raw, &mut id))? };
        Ok(Self {
            raw: Handle(raw),
            id,
        })
    }

    /// Runs `call` with this context current. Destroying a context frees its streams, events and
    /// functions, so no handle of those may reach the driver but through here.
    ///
    /// By default another thread's graph capture fails many calls, and is spoilt by them. None of ours
    /// belongs in that graph, so they opt out.
    pub fn with<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        let (driver, mut id, mut mode) = (driver()?, 0, bindings::STREAM_CAPTURE_MODE_RELAXED);
        // SAFETY: the driver checks a context's handle, and the rest take only one that it accepted.
        unsafe {
            match (driver.cuCtxGetId)(self.raw.0, &mut id) {
                0 if id == self.id => {}
                0 | bindings::ERROR_INVALID_CONTEXT => return Err(Error::ContextDestroyed),
                error => check("using the context", error)?,
            }
            let is_current = cuda_get!("finding the context", cuCtxGetCurrent())? == self.raw.0;
            if !is_current {
                cuda!("entering the context", cuCtxPushCurrent_v2(self.raw.0))?;
            }
            (driver.cuThreadExchangeStreamCaptureMode)(&mut mode);
            let result = call();
            (driver.cuThreadExchangeStreamCaptureMode)(&mut mode);
            if !is_current {
                (driver.cuCtxPopCurrent_v2)(&mut std::ptr::null_mut());
            }
            result
        }
    }

    pub fn attribute(&self, attribute: u32) -> Result<u32> {
        // SAFETY: the context is current, and they take no other pointer.
        self.with(|| unsafe {
            let device = cuda_get!("finding the GPU", cuCtxGetDevice())?;
            Ok(cuda_get!(
                "asking about the GPU",
                cuDeviceGetAttribute(attribute, device)
            )? as u32)
        })
    }

    /// Its share of the GPU's SMs. Only a context under MPS can have less than all, or be asked.
    pub fn multiprocessors(&self) -> Result<u32> {
        // SAFETY: the context is current, and the result is a type and a count.
        let share = self.with(|| unsafe {
            cuda_get!(
                "asking about the context",
                cuCtxGetExecAffinity(bindings::EXEC_AFFINITY_SM_COUNT)
            )
        });
        match share {
            Ok([_, count @ (1..)]) => Ok(count),
            _ => self.attribute(bindings::DEVICE_MULTIPROCESSOR_COUNT),
        }
    }
}
