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

/// The first with `cuCtxGetId`, as `cuDriverGetVersion` numbers them.
const OLDEST_CUDA: i32 = 12_000;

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

#[inline]
pub fn check(during: &'static str, result: sys::CUresult) -> Result<()> {
    match result {
        sys::CUresult::CUDA_SUCCESS => Ok(()),
        _ => Err(error_of(during, result)),
    }
}

#[cold]
pub fn error_of(during: &'static str, result: sys::CUresult) -> Error {
    let mut start = c"".as_ptr();
    // SAFETY: the driver gives a static string, or fails.
    let text = unsafe {
        let found = sys::cuGetErrorString(result, &mut start).result();
        found.map_or("?".into(), |()| CStr::from_ptr(start).to_string_lossy())
    };
    driver_error(during, result as u32, format!("{text} ({result:?})"))
}

/// The same error for the same `CUresult`, whichever library got it.
pub fn driver_error(during: &'static str, code: u32, message: String) -> Error {
    const NO_DEVICE: u32 = sys::CUresult::CUDA_ERROR_NO_DEVICE as u32;
    const STUB: u32 = sys::CUresult::CUDA_ERROR_STUB_LIBRARY as u32;
    const DESTROYED: u32 = sys::CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED as u32;
    match code {
        NO_DEVICE => Error::NoGpu,
        STUB => Error::NoDriver(format!("{LIBRARY} is the toolkit's stub")),
        DESTROYED => Error::ContextDestroyed,
        _ => Error::Driver {
            during,
            code,
            message,
        },
    }
}

/// How many GPUs there are: at least one, or an error that says whether the driver or the GPU is missing.
pub fn gpu_count() -> Result<usize> {
    static COUNT: LazyLock<Result<usize>> = LazyLock::new(|| start(LIBRARY));
    COUNT.clone()
}

fn start(library: &str) -> Result<usize> {
    // SAFETY: the driver's initialisers are sound to run. It stays loaded, for cudarc to find.
    let loaded = unsafe { libloading::Library::new(library) };
    std::mem::forget(loaded.map_err(|_| Error::NoDriver(format!("cannot load {library}")))?);
    // SAFETY: these take no pointer but the one that `cuda_get` supplies.
    let (version, count) = unsafe {
        cuda!("starting the NVIDIA driver", cuInit(0))?;
        (
            cuda_get!("starting the NVIDIA driver", cuDriverGetVersion())?,
            cuda_get!("counting GPUs", cuDeviceGetCount())?,
        )
    };
    if version < OLDEST_CUDA {
        return Err(Error::NoDriver("none for CUDA 12 or later".into()));
    }
    usize::try_from(count)
        .ok()
        .filter(|&count| count > 0)
        .ok_or(Error::NoGpu)
}

#[cfg(test)]
mod tests {
    #[test]
    fn missing_driver_is_an_error_that_names_the_library() {
        let error = super::start("libcuda-absent.so").unwrap_err().to_string();
        assert!(error.contains("no NVIDIA driver was found (cannot load libcuda-absent.so)"));
    }
}
