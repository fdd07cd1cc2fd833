//! `while i < end { ..; i += step }`, and loops that only look like it.

use std::cmp::Ordering;
use std::num::Wrapping;
use std::ops::AddAssign;

use cancel_language_tests::prelude::*;

#[cancellable]
#[kernel]
pub fn steps_that_do_and_do_not_meet_the_end(t: &Trace) {
    for (end, step) in [(0, 1), (1, 9), (N, 1), (3 * N, 3), (7 * N + 1, 7)] {
        let mut i = 0;
        while i < end {
            t.write(i);
            i += step;
        }
        t.write(i);
    }
}

#[cancellable]
#[kernel]
pub fn counters_up_to_max(t: &Trace) {
    let mut byte = 0;
    while byte < u8::MAX {
        byte += 1;
        t.write(byte);
    }
    let mut signed = i8::MIN;
    while signed < i8::MAX {
        t.write(signed);
        signed += 1;
    }
    let mut wide = 0;
    let step = u64::MAX / 255;
    while wide < u64::MAX {
        t.write(wide);
        wide += step;
    }
}

#[cancellable]
#[kernel]
pub fn steps_that_do_not_go_up(t: &Trace) {
    for step in [0, -1, i64::MIN / 1000] {
        let (mut i, until) = (0, t.len() + N);
        while i < 10 {
            t.write(i);
            if t.len() == until {
                break;
            }
            i += step;
        }
    }
}

#[cancellable]
#[kernel]
pub fn a_counter_that_wraps(t: &Trace) {
    let (mut i, end, step) = (Wrapping(0u8), Wrapping(255), Wrapping(2));
    while i < end && t.len() < 2 * N {
        t.write(i);
        i += step;
    }
}

#[cancellable]
#[kernel]
pub fn a_float_counter(t: &Trace) {
    let (mut x, end, step) = (0.0, 25.0, 0.1);
    while x < end {
        t.write(f32::to_bits(x));
        x += step;
    }
    // Its step is lost in rounding, and it never gets there.
    let (mut stuck, end) = (1e20f32, f32::MAX);
    while stuck < end && t.len() < 3 * N {
        t.write(stuck.to_bits());
        stuck += step;
    }
}

#[cancellable]
#[kernel]
#[allow(clippy::while_float)]
pub fn a_float_that_halves_for_ever(t: &Trace) {
    let mut x = f32::INFINITY;
    while x > 0f32 {
        t.write(x.to_bits());
        if t.len() == N {
            break;
        }
        x /= 2f32;
    }
}

/// A counter that is not `Copy`, and whose comparisons and steps show.
struct Tally<'a>(Guard<'a>);

impl PartialEq for Tally<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Tally<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.0.get().partial_cmp(&other.0.1)
    }
}

impl AddAssign<u32> for Tally<'_> {
    fn add_assign(&mut self, step: u32) {
        self.0.1 = self.0.get() + step;
    }
}

#[cancellable]
#[kernel]
pub fn a_counter_of_the_users_type(t: &Trace) {
    let (mut i, end) = (Tally(Guard(t, 0)), Tally(Guard(t, N)));
    while !t.is_lucky(u32::MAX) | true && i < end {
        i += 1;
    }
}

#[cancellable]
#[kernel]
pub fn other_terms_are_evaluated_once(t: &Trace) {
    let (mut i, end) = (0, N);
    while Guard(t, 1).get() == 1 && i < end {
        i += 1;
    }
    while i < 2 * N && Guard(t, 2).get() == 2 {
        i += 1;
    }
    t.write(i);
}

#[cancellable]
#[kernel]
pub fn a_body_that_moves_the_end_or_the_step(t: &Trace) {
    let (mut i, mut end) = (0, 2 * N);
    while i < end {
        t.write(i);
        end -= 1;
        i += 1;
    }
    let (mut j, mut step) = (0, 100);
    while j < 100 + N {
        t.write(j);
        j += step;
        step = 1;
    }
}

#[cancellable]
#[kernel]
pub fn a_body_that_shadows_the_step(t: &Trace) {
    let (mut i, step) = (0, 1000);
    t.write(step);
    while i < N {
        let step = 1;
        t.write(i);
        i += step;
    }
}

#[cancellable]
#[kernel]
pub fn a_body_that_takes_the_step_back(t: &Trace) {
    let mut i = 0;
    while i < 2 {
        t.write(i);
        i += 1;
        if t.len() < N {
            i = 0;
        }
    }
    let mut j = 0;
    while j < 2 {
        t.write(j);
        j += 1;
        if t.len() < 3 * N {
            unsafe { std::ptr::addr_of_mut!(j).write(0) };
        }
    }
}

#[cancellable]
#[kernel]
pub fn a_bound_that_is_a_static_mut(t: &Trace) {
    static mut END: u32 = 0;
    let end = &raw mut END;
    for (first, last) in [(2 * N, N + 3), (N + 3, 2 * N)] {
        unsafe {
            *end = first;
            let mut i = 0;
            while i < END {
                t.write(i);
                if i == N {
                    *end = last;
                }
                i += 1;
            }
        }
    }
}

#[cancellable]
#[kernel]
pub fn a_counter_and_a_step_that_are_static_muts(t: &Trace) {
    static mut AT: u32 = 0;
    static mut STEP: u32 = 1;
    unsafe {
        AT = 0;
        while AT < N {
            t.write(AT);
            AT += STEP;
        }
    }
}

#[cancellable]
fn lengths(cancel: Cancel, t: &Trace, values: &mut [u8], width: u8) {
    let mut i = 0;
    while i < values.len() {
        values[i] = width;
        t.write(i);
        i += 1;
    }
    let mut j = 0;
    while j < width as usize {
        t.write(values[j]);
        j += 1;
    }
}

#[cancellable]
#[kernel]
pub fn bounds_that_are_lengths_and_casts(t: &Trace) {
    lengths(handle!(), t, &mut [0; 300], 250);
}

#[cancellable]
#[kernel]
pub fn loops_that_halve(t: &Trace) {
    for start in 0..N {
        let mut n = start;
        while n > 0 {
            t.write(n);
            n >>= 3;
        }
    }
}

variants!("counters.rs");
