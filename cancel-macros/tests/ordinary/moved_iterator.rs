use cancel_device::Cancel;

#[cfg_attr(with, cancel_device::cancellable)]
pub fn twice(_cancel: Cancel, n: u32) {
    let range = 0..n;
    for _ in range {}
    for _ in range {}
}
