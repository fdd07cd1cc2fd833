use cancel_device::Cancel;

#[cfg_attr(with, cancel_device::cancellable)]
pub fn pattern(_cancel: Cancel, n: u32) {
    for Some(_) in [Some(n), None] {}
}
