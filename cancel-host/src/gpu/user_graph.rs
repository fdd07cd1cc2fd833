//! Ties something of ours to the life of a graph that the user captures.

use std::ffi::c_void;
use std::ptr::null_mut;

use super::bindings::{Raw, USER_OBJECT_NO_DESTRUCTOR_SYNC};
use super::driver::{cuda, cuda_get};
use crate::Result;

type Kept = Box<dyn Send>;

/// # Safety
/// `stream` must be alive and being captured, and its context current.
pub unsafe fn keep_with_capture(stream: Raw, kept: Kept) -> Result<()> {
    let (mut status, mut graph) = (0, null_mut());
    // SAFETY: the caller's promise. From its creation on, the object owns the box.
    unsafe {
        cuda!(
            "joining a capture",
            cuStreamGetCaptureInfo_v2(
                stream,
                &mut status,
                null_mut(),
                &mut graph,
                null_mut(),
                null_mut()
            )
        )?;
        let kept = Box::into_raw(Box::new(kept));
        let flags = USER_OBJECT_NO_DESTRUCTOR_SYNC;
        let object = cuda_get!(
            "joining a capture",
            cuUserObjectCreate(kept.cast(), release, 1, flags)
        )
        .inspect_err(|_| drop(Box::from_raw(kept)))?;
        let retained = cuda!(
            "joining a capture",
            cuGraphRetainUserObject(graph, object, 1, 0)
        );
        retained.and(cuda!("joining a capture", cuUserObjectRelease(object, 1)))
    }
}

/// The driver calls it on a thread that must make no CUDA call.
unsafe extern "system" fn release(kept: *mut c_void) {
    // SAFETY: it is the box that the object was made with, and the driver calls this once.
    let kept = unsafe { Box::from_raw(kept.cast::<Kept>()) };
    blocking::unblock(move || drop(kept)).detach();
}
