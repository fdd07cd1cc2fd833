use cancel_device::Cancel;

#[cfg_attr(with, cancel_device::cancellable)]
pub fn number(_cancel: Cancel, n: u32) {
    for _ in n {}
}

#[cfg_attr(with, cancel_device::cancellable)]
pub fn longer_expression(_cancel: Cancel, n: u32) {
    for _ in n.count_ones() + 1 {}
}
