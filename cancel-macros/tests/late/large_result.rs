use cancel_device::cancellable;
use cancel_device::portable::*;

#[cancellable(result = [u8; 4097])]
#[kernel]
pub fn too_large() {}
