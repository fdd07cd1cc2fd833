//! The ways to spell and order `#[cancellable]` and `#[kernel]`.

use cancel_host::cpu::{DeviceBuffer, Module, Stream};
use cancel_host::{Job, Outcome, launch};
use cancel_language_tests::settings;

/// Makes a kernel under each list of attributes, and a test that runs it and stops it.
macro_rules! placements {
    ($($(#[$($attr:tt)*])+ $name:ident;)*) => {
        mod kernels {
            use super::*;
            $(
                $(#[$($attr)*])+
                pub unsafe fn $name(values: &[u32], mut sum: u32, out: *mut u32) {
                    for value in values {
                        sum += value;
                    }
                    unsafe { *out = sum };
                }
            )*
        }
        $(
            #[test]
            fn $name() -> cancel_host::Result<()> {
                super::runs_and_stops(concat!(module_path!(), "::kernels::", stringify!($name)))
            }
        )*
    };
}

fn runs_and_stops(name: &str) -> cancel_host::Result<()> {
    let (kernel, stream) = (Module::new().kernel(name)?, Stream::new());
    let values = DeviceBuffer::from_slice(&[1u32; 100])?;
    for (stop_at, expected) in [(None, 105), (Some(1), 0)] {
        stream.configure(settings(1, stop_at));
        let (job, out) = (Job::<()>::new(&stream)?, DeviceBuffer::from_slice(&[0u32])?);
        unsafe {
            launch!(job, kernel<<<1, 1, 0>>>(values.as_device_ptr(), values.len(), 5u32, out.as_device_ptr()))?;
        }
        assert_eq!(job.wait()? == Outcome::Completed, stop_at.is_none());
        assert_eq!(out.as_host_vec()?, [expected]);
    }
    Ok(())
}

mod portable {
    use cancel_device::portable::{kernel, kernel as entry};
    use cancel_device::{cancellable, cancellable as stoppable};

    placements! {
        #[cancellable] #[kernel] before_kernel;
        #[kernel] #[cancellable] after_kernel;
        #[cancel_device::cancellable] #[cancel_device::portable::kernel] through_paths;
        #[cfg_attr(test, cancellable(every = 2))] #[cfg_attr(test, kernel)] through_cfg_attr;
        #[cancellable] #[cfg_attr(target_arch = "nvptx64", kernel)] a_kernel_only_on_the_gpu;
        #[entry] #[stoppable] renamed;
        #[cancellable] #[doc = "Adds."] #[allow(unused)] #[kernel] #[cfg(test)] among_others;
    }
}

#[allow(improper_ctypes_definitions)]
mod released_cuda_std {
    use cancel_device::cancellable;
    use cuda_std::kernel;

    placements! {
        #[cancellable] #[kernel] before_its_kernel;
        #[kernel] #[cancellable] after_its_kernel;
        #[cancellable(block)] #[cuda_std::kernel] through_its_path;
        #[cfg_attr(test, cuda_std::kernel)] #[cfg_attr(test, cancellable)] through_its_cfg_attr;
    }
}
