use cancel_device::Cancel;

#[cfg_attr(with, cancel_device::cancellable)]
pub fn in_a_body(_cancel: Cancel, n: u32) {
    for i in 0..n {
        let _: bool = i;
        i.missing();
    }
}

#[cfg_attr(with, cancel_device::cancellable)]
pub fn in_a_bound(_cancel: Cancel, n: u32) {
    let (mut i, end) = (0u32, n as u64);
    while i < end {
        i += 1;
    }
}

#[cfg_attr(with, cancel_device::cancellable)]
pub fn in_another_term(_cancel: Cancel, n: u32) {
    let mut i = 0;
    while n && i < n {
        i += 1;
    }
}

#[cfg_attr(with, cancel_device::cancellable)]
pub fn in_a_step(_cancel: Cancel, n: u32) {
    let (mut i, step) = (0u32, 0.5);
    while i < n {
        i += step;
    }
}

#[cfg_attr(with, cancel_device::cancellable)]
pub fn in_a_pattern(_cancel: Cancel, n: u32) {
    for (_a, _b) in 0..n {}
}

#[cfg_attr(with, cancel_device::cancellable)]
pub fn at_the_end_of_a_body(_cancel: Cancel, n: u32) {
    for i in 0..n {
        i + 1
    }
}

#[cfg_attr(with, cancel_device::cancellable)]
pub fn in_a_break(_cancel: Cancel, n: u32) -> u32 {
    loop {
        if n > 0 {
            break "text";
        }
    }
}
