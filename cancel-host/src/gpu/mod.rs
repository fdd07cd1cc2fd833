//! The backend for a real GPU, over the CUDA driver. The adapters for cust and cudarc only hand
//! it their raw handles.

mod context;
mod driver;
mod function;
mod module;
mod registers;
mod stream;
mod wire;

#[cfg(feature = "cust")]
pub use self::driver::driver_error;
#[cfg(feature = "cudarc")]
pub use self::driver::error_of;
pub use self::driver::gpu_count;
pub use self::module::{Module, Native};
pub use self::stream::GpuStream;
