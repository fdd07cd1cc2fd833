use cancel_device::Cancel;

#[cfg_attr(with, cancel_device::cancellable)]
pub fn from_a_for(_cancel: Cancel, n: u32) {
    for i in 0..n {
        break i;
    }
}
