//! The iterators that are cut into pieces: partly used, combined, and at the edges of their types.

use cancel_language_tests::prelude::*;

#[cancellable]
#[kernel]
pub fn stepped_ranges_at_the_edges(t: &Trace) {
    for step in [1, 2, 127, 128, 200, 255, 256, usize::MAX] {
        for i in (i8::MIN..i8::MAX).step_by(step) {
            t.write(i);
        }
        for i in (0..=u8::MAX).step_by(step) {
            t.write(i);
        }
        for i in (i32::MAX - 255..=i32::MAX).step_by(step) {
            t.write(i);
        }
    }
    let step = usize::MAX / 300;
    for i in (i64::MIN..i64::MAX).step_by(step) {
        t.write(i);
    }
    for i in (0..usize::MAX).step_by(step) {
        t.write(i);
    }
    for i in (0..=u64::MAX).step_by(step) {
        t.write(i);
    }
}

#[cancellable]
#[kernel]
pub fn ranges_that_are_partly_used(t: &Trace) {
    for (end, taken) in [(0, 1), (1, 1), (1, 2), (3, 4), (3 * N, 1), (3 * N, 2)] {
        let (mut stepped, mut inclusive) = ((0..end).step_by(3), 0..=end);
        let mut both = (-3..=end as i32).step_by(3);
        for _ in 0..taken {
            t.write((
                stepped.next(),
                stepped.next_back(),
                inclusive.next(),
                both.next(),
            ));
        }
        for i in stepped {
            t.write(i);
        }
        for i in inclusive {
            t.write(i);
        }
        for i in both {
            t.write(i);
        }
    }
}

#[cancellable]
#[kernel]
pub fn adaptors_that_seek(t: &Trace) {
    let values: [usize; 100] = std::array::from_fn(|i| i);
    for n in [0, 1, 16, 17, 83, 99, 100, 101] {
        for item in values.iter().enumerate().skip(n).rev() {
            t.write(item);
        }
        for item in values.iter().copied().rev().take(n).enumerate() {
            t.write(item);
        }
        for item in values.chunks(3).skip(n / 9).take(n).rev() {
            t.write(item);
        }
        for item in values.chunks_exact(3).rev().enumerate().skip(n) {
            t.write(item);
        }
        for item in (5..n).rev().skip(2).enumerate().rev() {
            t.write(item);
        }
    }
}

#[cancellable]
#[kernel]
pub fn slices_of_nothing(t: &Trace) {
    let mut nothing = [(); 300];
    for (i, ()) in nothing.iter().enumerate() {
        t.write(i);
    }
    for unit in &mut nothing {
        t.write(unit);
    }
    for i in &mut [0u8; 0] {
        t.write(i);
    }
}

#[cancellable]
#[kernel]
pub fn item_types_that_the_body_decides(t: &Trace) {
    let values = [7u8; 600];
    for i in (0..=500).step_by(2) {
        t.write(values[i]);
    }
    for (k, i) in (0..250).enumerate() {
        t.write::<(usize, u64)>((k, i));
    }
    for i in (0..300).skip(50) {
        t.write::<i64>(i);
    }
    for i in (0..300).take(250) {
        t.write::<u64>(i);
    }
    for i in (0..250).rev() {
        t.write::<u128>(i);
    }
    for i in (0..500).step_by(2) {
        t.write::<i128>(i);
    }
}

variants!("splits.rs");
