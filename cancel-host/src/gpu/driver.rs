//! Raw driver calls, as `Result`s.

use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

use super::bindings::{self, Driver};
use crate::{Error, Result};

/// Not `libcuda.so`, which may be the toolkit's stub.
const LIBRARY: &str = if cfg!(windows) {
    "nvcuda.dll"
} else {
    "libcuda.so.1"
};

/// The driver, and how many GPUs it has.
static STARTED: LazyLock<Result<(Driver, usize)>> = LazyLock::new(|| start(LIBRARY));

/// Calls the driver. `$during` says for the error what was being done.
macro_rules! cuda {
    ($during:literal, $function:ident($($arg:expr),* $(,)?)) => {
        $crate::gpu::driver::driver()
            .and_then(|driver| $crate::gpu::driver::check($during, (driver.$function)($($arg),*)))
    };
}
pub(crate) use cuda;

/// As [`cuda`], for a call whose first parameter receives a value.
macro_rules! cuda_get {
    ($during:literal, $function:ident($($arg:expr),* $(,)?)) => {{
        let mut value = std::mem::MaybeUninit::uninit();
        $crate::gpu::driver::cuda!($during, $function(value.as_mut_ptr(), $($arg),*)).map(|()| value.assume_init())
    }};
}
pub(crate) use cuda_get;

/// A driver handle. Any thread may use one.
#[derive(Clone, Copy, PartialEq)]
pub struct Handle(pub bindings::Raw);

// SAFETY: the driver's API is thread-safe.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

#[inline]
pub fn driver() -> Result<&'static Driver> {
    STARTED
        .as_ref()
        .map(|(driver, _)| driver)
        .map_err(Error::clone)
}

#[inline]
pub fn check(during: &'static str, code: u32) -> Result<()> {
    match code {
        0 => Ok(()),
        _ => Err(error_of(during, code)),
    }
}

/// The same error for the same `CUresult`, whichever library got it.
#[cold]
pub fn error_of(during: &'static str, code: u32) -> Error {
    driver().map_or_else(|error| error, |driver| describe(driver, during, code))
}

fn describe(driver: &Driver, during: &'static str, code: u32) -> Error {
    let text = |get: unsafe extern "system" fn(u32, *mut *const c_char) -> u32| {
        let mut start = std::ptr::null();
        // SAFETY: the driver gives a static string, or fails.
        unsafe { (get(code, &mut start) == 0).then(|| CStr::from_ptr(start).to_string_lossy()) }
    };
    match code {
        bindings::ERROR_NO_DEVICE => Error::NoGpu,
        bindings::ERROR_STUB_LIBRARY => Error::NoDriver(format!("{LIBRARY} is the toolkit's stub")),
        bindings::ERROR_CONTEXT_IS_DESTROYED => Error::ContextDestroyed,
        _ => {
            let message = match text(driver.cuGetErrorString).zip(text(driver.cuGetErrorName)) {
                Some((explanation, name)) => format!("{explanation} ({name})"),
                None => format!("error {code}"),
            };
            Error::Driver {
                during,
                code,
                message,
            }
        }
    }
}

/// How many GPUs there are: at least one, or an error that says whether the driver or the GPU is missing.
pub fn gpu_count() -> Result<usize> {
    STARTED
        .as_ref()
        .map(|&(_, count)| count)
        .map_err(Error::clone)
}

fn start(name: &str) -> Result<(Driver, usize)> {
    let mut count = 0;
    // SAFETY: the driver's initialisers are sound to run, and it stays loaded.
    unsafe {
        let library = libloading::Library::new(name)
            .map_err(|_| Error::NoDriver(format!("cannot load {name}")))?;
        let driver = Driver::new(Box::leak(Box::new(library)))
            .map_err(|_| Error::NoDriver("none for CUDA 12 or later".into()))?;
        let code = match (driver.cuInit)(0) {
            0 => (driver.cuDeviceGetCount)(&mut count),
            code => code,
        };
        match (code, count) {
            (0, 1..) => Ok((driver, count as usize)),
            (0, _) => Err(Error::NoGpu),
            _ => Err(describe(&driver, "starting the NVIDIA driver", code)),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn missing_driver_is_an_error_that_names_the_library() {
        let error = super::start("libcuda-absent.so").err().unwrap().to_string();
        assert!(error.contains("no NVIDIA driver was found (cannot load libcuda-absent.so)"));
    }
}
