//! Opens the device that this repository's programs run on: a GPU through cust under the feature
//! `gpu`, and otherwise the CPU executor. Both give the same names, so a program is written once.

#[cfg_attr(feature = "gpu", path = "gpu.rs")]
#[cfg_attr(not(feature = "gpu"), path = "cpu.rs")]
mod device;

pub use device::*;

/// One of the repository's device crates.
#[derive(Clone, Copy, Debug)]
pub enum Kernels {
    Examples,
    Tests,
    Bench,
}

/// `on_gpu` there, and `on_cpu` on the CPU executor, which is far slower.
pub const fn sized<T: Copy>(on_gpu: T, on_cpu: T) -> T {
    if cfg!(feature = "gpu") {
        on_gpu
    } else {
        on_cpu
    }
}
