//! Users' macros, in a kernel and around one.

use cancel_language_tests::prelude::*;

macro_rules! leave_if {
    ($condition:expr $(, $label:lifetime)?) => {
        if $condition {
            break $($label)?;
        }
    };
}

macro_rules! skip_if {
    ($condition:expr) => {
        if $condition {
            continue;
        }
    };
}

#[cancellable]
#[kernel]
pub fn a_break_in_a_macro_leaves_the_whole_loop(t: &Trace) {
    for i in 0..4 * N {
        leave_if!(t.pass(i) == N);
    }
    let mut i = 0;
    while i < 4 * N {
        leave_if!(t.pass(i) == N);
        i += 1;
    }
    'outer: loop {
        for j in 0..4 * N {
            leave_if!(t.pass(j) == N, 'outer);
        }
    }
}

#[cancellable]
#[kernel]
pub fn a_continue_in_a_macro_may_skip_the_step(t: &Trace) {
    for i in 0..N {
        skip_if!(t.is_lucky(2));
        t.write(i);
    }
    let mut i = 0;
    while i < 2 {
        skip_if!(t.pass(t.len()) < 4 * N);
        i += 1;
    }
}

#[cancellable]
#[kernel]
pub fn a_macro_declared_in_the_body(t: &Trace) {
    let mut i = 0;
    macro_rules! rewind {
        () => {
            if t.pass(t.len()) < N {
                i = 0;
            }
        };
    }
    while i < 2 {
        rewind!();
        i += 1;
    }
}

macro_rules! generate {
    (fn $name:ident($t:ident: $trace:ty) for $item:pat in $iter:expr, $body:block) => {
        #[cancellable]
        #[kernel]
        pub fn $name($t: $trace) {
            // The macro's own names are not its caller's.
            let (mut i, end) = (0, 2);
            while i < end {
                for $item in $iter $body
                i += 1;
            }
        }
    };
    (fn $name:ident($t:ident: $trace:ty) with $sum:expr, $negative:expr, $unpolled:block) => {
        #[cancellable]
        #[kernel]
        pub fn $name($t: $trace) {
            const DOUBLE: i32 = $sum * 2;
            let array = [0u8; ($sum * 2) as usize];
            for i in 0..$sum * 50 {
                $t.write((i - $sum, $negative.pow(2), -$sum, DOUBLE, array.len()));
                assert_eq!($sum * 2, DOUBLE);
                #[no_poll]
                $unpolled
            }
        }
    };
}

generate! {
    fn a_kernel_generated_by_a_macro(t: &Trace) for (i, end) in (0..N).zip(5..), {
        t.write((i, end));
        if i == 0 {
            for j in 0..N {
                t.write(j);
            }
        }
    }
}

generate! {
    fn a_macros_arguments_keep_their_precedence(t: &Trace) with 2 + 3, -3i32, {
        t.write("unpolled");
    }
}

macro_rules! sequence {
    (fn $name:ident($t:ident: $trace:ty) $first:stmt, $second:stmt, $looped:expr, $block:block) => {
        #[cancellable]
        #[kernel]
        pub fn $name($t: $trace) {
            $first;
            $second
            $looped
            $block
            $t.write("end");
        }
    };
}

sequence! {
    fn statements_that_a_macro_passes_in(t: &Trace)
    let n: u32 = N,
    let twice = n + n,
    for i in 0..n { t.write(i) },
    { while t.pass(t.len()) < twice {} }
}

variants!("macros.rs");
