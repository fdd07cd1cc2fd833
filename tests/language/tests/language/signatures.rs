//! The attribute reads a kernel's signature as rustc does.

use cancel_device::portable::kernel;
use cancel_device::{cancellable, finish};
use cancel_host::cpu::{Module, Stream};
use cancel_host::{Job, Outcome, Result, launch};

#[cancellable(result = u32)]
#[kernel]
fn with_conditional_parameters(
    #[cfg(any())] absent: u64,
    #[cfg(any())] absent_slice: &[u8],
    #[cfg(test)] present: u32,
) {
    finish!(present);
}

#[test]
fn parameter_under_cfg_is_there_exactly_if_that_holds() -> Result<()> {
    let (module, stream) = (Module::new(), Stream::new());
    let job = Job::<u32>::new(&stream)?;
    unsafe { launch!(job, module.with_conditional_parameters<<<1, 1, 0>>>(7u32))? };
    assert_eq!(job.wait()?, Outcome::Found(7));
    Ok(())
}

type Hit = u32;

enum Ray {
    Hit,
}

#[cancellable(result = Hit)]
#[kernel]
fn with_an_import_like_its_result() {
    use Ray::*;
    finish!(Hit as u32 + 3);
}

#[test]
fn import_in_the_body_does_not_hide_the_result_type() -> Result<()> {
    let (module, stream) = (Module::new(), Stream::new());
    let job = Job::<Hit>::new(&stream)?;
    unsafe { launch!(job, module.with_an_import_like_its_result<<<1, 1, 0>>>())? };
    assert_eq!(job.wait()?, Outcome::Found(3));
    Ok(())
}
