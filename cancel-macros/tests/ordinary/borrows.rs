use cancel_device::Cancel;

#[cfg_attr(with, cancel_device::cancellable)]
pub fn moved_in_a_body(_cancel: Cancel, n: u32) {
    let owned = n.to_string();
    for _ in 0..n {
        drop(owned);
    }
}

#[cfg_attr(with, cancel_device::cancellable)]
pub fn changed_while_borrowed(_cancel: Cancel, n: u32) {
    let mut values = [n; 3];
    for value in &values {
        values[0] = *value;
    }
}

#[cfg_attr(with, cancel_device::cancellable)]
pub fn not_mutable(_cancel: Cancel, n: u32) {
    let i = 0;
    while i < n {
        i += 1;
    }
}

#[cfg_attr(with, cancel_device::cancellable)]
pub fn not_initialised(_cancel: Cancel, n: u32) -> u32 {
    let mut last;
    for i in 0..n {
        last = i;
    }
    last
}
