//! Loops whose bounds are spelt as constants. None of the outer ones is as short as it may look.

use cancel_language_tests::prelude::*;

trait Tile {
    const WIDTH: u32;
}

struct Wide;

impl Tile for Wide {
    const WIDTH: u32 = N;
}

impl Wide {
    const ROWS: u32 = 2;

    #[cancellable]
    fn walk<T: Tile, const DEPTH: usize>(cancel: Cancel, t: &Trace) {
        for row in 0..Self::ROWS {
            for column in 0..<T as Tile>::WIDTH {
                t.write((row, column));
            }
        }
        for i in 0..DEPTH {
            for j in T::WIDTH - 2..T::WIDTH {
                t.write((i, j));
            }
        }
    }
}

#[cancellable]
#[kernel]
pub fn associated_and_generic_constants(t: &Trace) {
    Wide::walk::<Wide, 130>(handle!(), t);
}

#[cancellable]
#[kernel]
pub fn constants_of_other_types(t: &Trace) {
    const FIRST: char = 'a';
    const LAST: char = '\u{200}';
    const BYTE: u8 = 255;
    const FLOAT: f32 = 260.5;
    #[repr(u16)]
    enum Size {
        L = 300,
    }
    for c in FIRST..=LAST {
        t.write(c);
    }
    for c in 0 as char..BYTE as char {
        t.write(c);
    }
    for i in 0..FLOAT as u32 {
        t.write(i);
    }
    for i in 0..Size::L as _ {
        t.write(i + 1u32);
    }
}

#[cancellable]
#[kernel]
pub fn constants_that_change_sign(t: &Trace) {
    const MINUS: i32 = -1;
    for i in 0..MINUS as u8 {
        t.write(i);
    }
    for i in 0..MINUS * 300 / MINUS {
        t.write(i);
    }
    for i in 0..=u128::MAX {
        t.write(i);
        if i == 300 {
            break;
        }
    }
}

#[cancellable]
#[kernel]
pub fn a_short_loop_around_a_long_one(t: &Trace) {
    for i in (0..5).step_by(10) {
        for j in 0..N {
            t.write((i, j));
        }
    }
}

#[cancellable]
#[kernel]
pub fn a_long_nest_of_short_loops(t: &Trace) {
    for i in 0..40 {
        for j in 0..5 {
            for k in 0..5 {
                if j == k {
                    t.write((i, j));
                }
            }
        }
        t.write(i);
        t.write(i);
    }
}

#[cancellable]
#[kernel]
pub fn bounds_that_would_panic_are_not_evaluated_early(t: &Trace) {
    const ZERO: usize = 0;
    for i in 0..N {
        if t.len() == u32::MAX {
            #[allow(
                arithmetic_overflow,
                unconditional_panic,
                clippy::iterator_step_by_zero
            )]
            for j in (ZERO - 1..8 / ZERO).step_by(ZERO) {
                t.write(j);
            }
        }
        t.write(i);
    }
}

#[cancellable]
#[kernel]
pub fn constants_that_are_configured_out(t: &Trace) {
    #[cfg(not(test))]
    const ABSENT: u32 = 1;
    for i in 0..N {
        #[cfg(not(test))]
        for j in 0..ABSENT {
            t.write(j);
        }
        #[cfg(not(test))]
        {
            for j in 0..ABSENT {
                t.write(j);
            }
        }
        t.write(i);
    }
}

macro_rules! declare {
    ($name:ident) => {
        const $name: u32 = N;
    };
}

#[cancellable]
#[kernel]
pub fn constants_declared_in_the_body(t: &Trace) {
    for _ in 0..1 {
        const INNER: u32 = N;
        for j in 0..INNER {
            t.write(j);
        }
    }
    for _ in 0..1 {
        static INNER: u32 = N;
        for j in 0..INNER {
            t.write(j);
        }
    }
    for _ in 0..1 {
        declare!(INNER);
        for j in 0..INNER {
            t.write(j);
        }
    }
}

#[cancellable]
#[kernel]
pub fn a_static_mut_in_an_inner_unsafe_block(t: &Trace) {
    static mut LEN: u32 = 0;
    unsafe { LEN = 0 };
    for _ in 0..2 {
        unsafe {
            for j in 0..LEN {
                t.write(j);
            }
            LEN = N;
        }
    }
}

#[cancellable]
#[kernel]
#[allow(non_snake_case)]
pub fn locals_spelt_in_capitals(t: &Trace) {
    for M in [1, N] {
        for _ in 0..1 {
            let K = M;
            for j in 0..K {
                t.write(j);
            }
        }
    }
}

variants!("constants.rs");
