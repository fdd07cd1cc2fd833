//! `for` over every kind of iterator.

use cancel_language_tests::prelude::*;

#[cancellable]
#[kernel]
pub fn unsigned_ranges_up_to_max(t: &Trace) {
    for i in 0..=u8::MAX {
        t.write(i);
    }
    for i in u16::MAX - 300..=u16::MAX {
        t.write(i);
    }
    for i in u32::MAX - 300..u32::MAX {
        t.write(i);
    }
    for i in u64::MAX - 300..=u64::MAX {
        t.write(i);
    }
    for i in u128::MAX - 300..=u128::MAX {
        t.write(i);
    }
    for i in usize::MAX - 300..=usize::MAX {
        t.write(i);
    }
}

#[cancellable]
#[kernel]
pub fn signed_ranges_from_min_and_up_to_max(t: &Trace) {
    for i in i8::MIN..=i8::MAX {
        t.write(i);
    }
    for i in i16::MIN..i16::MIN + 300 {
        t.write(i);
    }
    for i in i32::MAX - 300..=i32::MAX {
        t.write(i);
    }
    for i in -150..150i64 {
        t.write(i);
    }
    for i in i128::MAX - 300..=i128::MAX {
        t.write(i);
    }
    for i in isize::MIN..=isize::MIN + 300 {
        t.write(i);
    }
}

#[cancellable]
#[kernel]
pub fn ranges_longer_than_a_usize(t: &Trace) {
    for i in i128::MIN..=i128::MAX {
        t.write(i);
        if t.len() == N {
            break;
        }
    }
    for i in (0..=u64::MAX).rev() {
        t.write(i);
        if t.len() == 2 * N {
            break;
        }
    }
    for i in (0u128..).step_by(usize::MAX).take(N as usize) {
        t.write(i);
    }
}

#[cancellable]
#[kernel]
pub fn ranges_of_every_length_around_a_strip(t: &Trace) {
    for (start, end) in [
        (5, 5),
        (5, 2),
        (0, 1),
        (0, 15),
        (0, 16),
        (0, 17),
        (0, 64),
        (0, 65),
    ] {
        for i in start..end {
            t.write(i);
        }
        for i in start..=end {
            t.write(i);
        }
    }
}

#[cancellable]
#[kernel]
pub fn a_range_longer_than_the_longest_strip(t: &Trace) {
    for i in 0..20_000 {
        t.write(i);
    }
}

#[cancellable]
#[kernel]
pub fn steps_and_reversals(t: &Trace) {
    for i in (3..7 * N + 3).step_by(7) {
        t.write(i);
    }
    for i in (0..=u8::MAX).rev() {
        t.write(i);
    }
    for i in (0..=u16::MAX).step_by(255).rev() {
        t.write(i);
    }
    for c in ('\u{d700}'..'\u{e010}').rev() {
        t.write(c);
    }
}

#[cancellable]
#[kernel]
pub fn slices_and_arrays(t: &Trace) {
    let mut values = [0; N as usize];
    for (i, value) in values.iter_mut().enumerate() {
        *value = t.pass(i);
    }
    for value in &values {
        t.write(value);
    }
    for value in values {
        t.write(value);
    }
    for (a, b) in values.iter().copied().zip(1u32..) {
        t.write((a, b));
    }
}

#[cancellable]
#[kernel]
pub fn chunks_and_windows(t: &Trace) {
    let mut values: [usize; 752] = std::array::from_fn(|i| i);
    for chunk in values.chunks(3) {
        t.write(chunk);
    }
    for chunk in values.rchunks_exact_mut(3) {
        chunk.swap(0, 2);
        t.write(chunk);
    }
    for window in values.windows(2).skip(500) {
        t.write(window);
    }
}

#[cancellable]
#[kernel]
pub fn adaptors_with_effects(t: &Trace) {
    let noisy = |n| (0..n).map(|i| t.pass(i));
    // The last `next` takes an item from the left, and finds none on the right.
    for pair in noisy(N + 5).zip(noisy(N)) {
        t.write(pair);
    }
    for i in noisy(N).skip(3).step_by(2) {
        t.write(i);
    }
    for i in noisy(2 * N).rev().take(N as usize) {
        t.write(i);
    }
    for i in noisy(9).skip(20) {
        t.write(i);
    }
}

#[cancellable]
#[kernel]
pub fn adaptors_of_unknown_length(t: &Trace) {
    for i in (0..N).filter(|&i| t.pass(i) % 2 == 1) {
        t.write(i);
    }
    for i in (0..).take_while(|&i| t.pass(i) < N) {
        t.write(i);
    }
    for i in (0..24).flat_map(|i| 0..t.pass(i)).chain(0..3) {
        t.write(i);
    }
}

/// Pauses at every multiple of [`N`], and claims whatever length it was given.
struct Unfused<'a> {
    trace: &'a Trace,
    at: u32,
    claims: usize,
}

impl Iterator for Unfused<'_> {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.at += 1;
        Some(self.trace.pass(self.at)).filter(|at| at % N != 0)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.trace.write("size_hint");
        (self.claims, Some(self.claims))
    }
}

#[cancellable]
#[kernel]
pub fn an_iterator_that_is_not_fused(t: &Trace) {
    let mut unfused = Unfused {
        trace: t,
        at: 0,
        claims: 0,
    };
    for i in &mut unfused {
        t.write(i);
    }
    for i in unfused.by_ref() {
        t.write(i);
    }
}

#[cancellable]
#[kernel]
pub fn an_iterator_whose_size_hint_lies(t: &Trace) {
    for claims in [0, 7, usize::MAX] {
        let liar = Unfused {
            trace: t,
            at: 0,
            claims,
        };
        for (i, at) in liar.map(|at| at + 1).enumerate() {
            t.write((i, at));
        }
    }
}

#[cancellable]
#[kernel]
pub fn a_borrowed_iterator_keeps_what_a_break_left(t: &Trace) {
    let mut range = 0..2 * N;
    for i in &mut range {
        if t.pass(i) == N {
            break;
        }
    }
    t.write(&range);
    let erased: &mut dyn Iterator<Item = u32> = &mut range;
    for i in erased {
        t.write(i);
    }
}

#[cancellable]
#[kernel]
#[allow(clippy::toplevel_ref_arg)]
pub fn patterns(t: &Trace) {
    for Ok(mut i) | Err(mut i) in (0..N).map(|i| if i % 2 == 0 { Ok(i) } else { Err(i) }) {
        i += 1;
        t.write(i);
    }
    for whole @ &(first, _) in &[(1, 2); N as usize] {
        t.write((whole, first));
    }
    for ref mut i in 0..N {
        *i *= 2;
        t.write(i);
    }
}

#[cancellable]
#[kernel]
pub fn an_item_type_that_the_body_decides(t: &Trace) {
    for i in 0..250 {
        let byte: u8 = i;
        t.write(byte);
    }
    for i in 5_000_000_000..5_000_000_300 {
        let wide: u64 = i;
        t.write(wide);
    }
}

variants!("iterators.rs");
