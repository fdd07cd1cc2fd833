use cancel_device::Cancel;

#[cfg_attr(with, cancel_device::cancellable)]
pub fn missing_semicolon(_cancel: Cancel, n: u32) {
    for i in 0..n {
        let _twice = 2 * i
        let _thrice = 3 * i;
    }
}

#[cfg_attr(with, cancel_device::cancellable)]
pub fn missing_operand(_cancel: Cancel, n: u32) {
    while n < {}
    let _ = n +;
}
