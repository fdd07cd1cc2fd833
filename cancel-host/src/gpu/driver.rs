//! Raw driver calls, as `Result`s.

use std::ffi::CStr;
use std::sync::LazyLock;

pub use cudarc::driver::sys;

use crate::{Error, Result};

const LIBRARY: &str = if cfg!(windows) {
    "nvcuda.dll"
} else {
    "libcuda.so.1"
};

/// Calls the driver. `$during` says for the error what was being done.
macro_rules! cuda {
    ($during:literal, $function:ident($($arg:expr),* $(,)?)) => {
        $crate::gpu::driver::check($during, $crate::gpu::driver::sys::$function($($arg),*))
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

pub fn check(during: &'static str, result: sys::CUresult) -> Result<()> {
    let describe =
        |text: unsafe fn(sys::CUresult, *mut *const std::ffi::c_char) -> sys::CUresult| {
            let mut start = c"".as_ptr();
            // SAFETY: the driver returns a static string, or fails.
            unsafe {
                text(result, &mut start)
                    .result()
                    .map_or("?".into(), |()| CStr::from_ptr(start).to_string_lossy())
            }
        };
    match result {
        sys::CUresult::CUDA_SUCCESS => Ok(()),
        sys::CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED => Err(Error::ContextDestroyed),
        _ => {
            let message = format!(
                "{} ({})",
                describe(sys::cuGetErrorString),
                describe(sys::cuGetErrorName)
            );
            Err(driver_error(during, result as u32, message))
        }
    }
}

pub fn driver_error(during: &'static str, code: u32, message: impl ToString) -> Error {
    Error::Driver {
        during,
        code,
        message: message.to_string(),
    }
}

/// How many GPUs there are: at least one, or an error that says whether the driver or the GPU is missing.
pub fn gpu_count() -> Result<usize> {
    static COUNT: LazyLock<Result<usize>> = LazyLock::new(|| {
        // SAFETY: the driver's initialisers are sound to run. It stays loaded, for cudarc to find.
        let library = unsafe { libloading::Library::new(LIBRARY) };
        std::mem::forget(library.map_err(|_| Error::NoDriver(format!("cannot load {LIBRARY}")))?);
        // SAFETY: these take no pointer but the one that `cuda_get` supplies.
        let count = unsafe {
            match sys::cuInit(0) {
                sys::CUresult::CUDA_ERROR_NO_DEVICE => return Err(Error::NoGpu),
                sys::CUresult::CUDA_ERROR_STUB_LIBRARY => {
                    return Err(Error::NoDriver(format!("{LIBRARY} is the toolkit's stub")));
                }
                result => check("starting the NVIDIA driver", result)?,
            }
            cuda_get!("counting GPUs", cuDeviceGetCount())?
        };
        usize::try_from(count)
            .ok()
            .filter(|&count| count > 0)
            .ok_or(Error::NoGpu)
    });
    COUNT.clone()
}
