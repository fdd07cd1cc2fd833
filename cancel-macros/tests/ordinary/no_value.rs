use cancel_device::Cancel;

#[cfg_attr(with, cancel_device::cancellable)]
pub fn after_a_loop(_cancel: Cancel, n: u32) -> u32 {
    for i in 0..n {
        return i;
    }
}
