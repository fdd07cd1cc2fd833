use cancel_device::Cancel;

#[cfg_attr(with, cancel_device::cancellable)]
pub fn in_a_constant_bound(_cancel: Cancel, n: u32) {
    for _ in 0..4 {
        for _ in 0..MISSING {}
    }
    let mut i = n;
    while i < ABSENT {
        i += 1;
    }
}

#[cfg_attr(with, cancel_device::cancellable)]
pub fn in_a_body(_cancel: Cancel, n: u32) {
    for _ in 0..n {
        missing(cancel, pace, strip, iter);
    }
}

#[cfg_attr(with, cancel_device::cancellable)]
pub fn in_a_label(_cancel: Cancel, n: u32) {
    for _ in 0..n {
        break 'strips;
    }
}
