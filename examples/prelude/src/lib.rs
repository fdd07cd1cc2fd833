//! The one import that differs between the three builds of this repository's kernels: Rust-CUDA's
//! names under the feature `cuda-std`, and otherwise their portable stand-ins.

#![no_std]

#[cfg(not(feature = "cuda-std"))]
pub use cancel_device::portable::{address_space, kernel, thread};
pub use cancel_device::portable::{atomic_add, atomic_cas};
#[cfg(feature = "cuda-std")]
pub use cuda_std::{address_space, kernel, thread};

// The released cuda_std, which builds only for the host, has no shuffles.
#[cfg(not(all(feature = "cuda-std", target_arch = "nvptx64")))]
pub use cancel_device::portable::warp;
#[cfg(all(feature = "cuda-std", target_arch = "nvptx64"))]
pub use cuda_std::warp;

#[cfg(all(target_arch = "nvptx64", not(feature = "cuda-std")))]
#[panic_handler]
fn trap(_: &core::panic::PanicInfo) -> ! {
    cancel_device::portable::trap()
}
