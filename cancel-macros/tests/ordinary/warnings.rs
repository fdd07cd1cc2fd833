use cancel_device::Cancel;

#[cfg_attr(with, cancel_device::cancellable)]
pub fn unused(_cancel: Cancel, n: u32) {
    for unused in 0..n {
        let mut never_changed = 1;
        while (n > never_changed) {
            return;
            let _ = 1;
        }
    }
}
