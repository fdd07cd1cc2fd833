use cancel_device::portable::*;

#[address_space(local)]
static mut TILE: u32 = 0;

fn main() {}
