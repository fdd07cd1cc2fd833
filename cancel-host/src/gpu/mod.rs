//! The backend for a real GPU, over the CUDA driver. The adapters for cust and cudarc only hand
//! it their raw handles.

mod bindings;
mod code;
mod context;
mod deputy;
mod device;
mod driver;
mod events;
mod function;
mod module;
mod registers;
mod stack;
mod stream;
mod user_graph;
mod wire;

pub use self::code::Native;
#[cfg(feature = "cust")]
pub use self::context::Context;
pub use self::driver::{error_of, gpu_count};
pub use self::module::Module;
pub use self::stream::GpuStream;
