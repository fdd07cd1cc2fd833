//! Jumps, places where a loop may stand, and what the borrow checker concludes from a loop.

use cancel_language_tests::prelude::*;

#[cancellable]
#[kernel]
pub fn break_and_continue(t: &Trace) {
    let _whole = Guard(t, 0);
    for i in 0..2 * N {
        if t.is_lucky(3) {
            continue;
        }
        if i > N {
            break;
        }
        t.write(i);
    }
}

#[cancellable]
#[kernel]
pub fn a_break_at_each_end_of_a_strip(t: &Trace) {
    for last in [0, 1, 2, 3, 14, 15, 16, 17, 20, 21, 79, 80] {
        for i in 0..N {
            t.write(i);
            if i == last {
                break;
            }
        }
        let mut i = 0;
        while i < N {
            t.write(i);
            if i == last {
                break;
            }
            i += 1;
        }
    }
}

#[cancellable]
#[kernel]
pub fn a_loop_that_always_continues(t: &Trace) {
    let mut i = 0;
    while i < N {
        if t.pass(i) < N {
            i += 1;
            continue;
        }
        t.write("never");
    }
}

#[cancellable]
#[kernel]
pub fn labels(t: &Trace) {
    'rows: for row in 0..N {
        let mut column = 0;
        'columns: while column < N {
            column += 1;
            let _cell = Guard(t, column);
            for depth in 0..N {
                match t.pass((row + column + depth) % 7) {
                    0 => continue 'columns,
                    1 if column > 2 => continue 'rows,
                    2 if row > 30 => break 'rows,
                    3 if row % 4 == 0 => break 'columns,
                    _ => {}
                }
            }
        }
    }
}

#[cancellable]
#[kernel]
pub fn break_with_a_value(t: &Trace) {
    let bytes: &[u8] = 'outer: loop {
        if t.is_lucky(u32::MAX) && t.len() > N {
            break &[1];
        }
        for i in 0..3 {
            if t.pass(i) + t.len() > 2 * N {
                break 'outer &[1, 2];
            }
        }
    };
    t.write(bytes);
    let next = 1 + loop {
        if t.pass(t.len()) > 4 * N {
            break t.len();
        }
    }
    .pow(2);
    t.write(next);
}

#[cancellable]
#[kernel]
pub fn labelled_blocks(t: &Trace) {
    let found = 'search: {
        for i in 0..2 * N {
            'skip: {
                if i % 2 == 0 {
                    break 'skip;
                }
                t.write(i);
            }
            if t.pass(i) > N {
                break 'search Some(i);
            }
        }
        None
    };
    t.write(found);
}

#[cancellable]
#[kernel]
pub fn let_chains(t: &Trace) {
    let (mut items, mut i) = (0..2 * N, 0);
    while i < 2 * N
        && let Some(item) = items.next()
        && let guard = Guard(t, item)
        && guard.get() < N
    {
        i += 1;
    }
    if let Some(item) = items.next()
        && item > 0
    {
        for j in 0..item {
            t.write(j);
        }
    }
}

#[cancellable]
#[kernel]
#[allow(clippy::blocks_in_conditions)]
pub fn loops_in_conditions_and_iterators(t: &Trace) {
    let mut round = 0;
    while round < 2 && {
        for i in 0..N {
            t.write(i);
        }
        true
    } {
        round += 1;
    }
    for i in 0..loop {
        if t.pass(t.len()) > 4 * N {
            break N;
        }
    } {
        t.write(i);
    }
}

#[cancellable]
#[kernel]
#[allow(clippy::blocks_in_conditions)]
pub fn jumps_in_conditions_and_iterators(t: &Trace) {
    let mut i = 0;
    'counted: while (if t.len() < N {
        t.write(i);
        continue 'counted;
    } else {
        true
    }) && i < N
    {
        i += 1;
        t.write(i);
    }
    for row in 0..N {
        for column in 0..if row % 2 == 0 { continue } else { 2 } {
            t.write(column);
        }
    }
}

#[cancellable]
#[kernel]
pub fn match_arms_and_unsafe_blocks(t: &Trace) {
    for arm in 0..3 {
        match arm {
            0 => {
                for i in 0..N {
                    t.write(i)
                }
            }
            1 => while t.pass(t.len()) < 2 * N {},
            _ => unsafe {
                for i in 0..N {
                    t.write((&raw const i).read());
                }
            },
        }
    }
}

#[cancellable]
#[kernel]
pub fn a_body_that_moves_a_value_and_leaves(t: &Trace) {
    let (first, second, third) = (Guard(t, 1), Guard(t, 2), Guard(t, 3));
    for i in 0..2 * N {
        if t.pass(i) == N {
            drop(first);
            break;
        }
    }
    let mut i = 0;
    while i < 2 * N {
        if t.pass(i) == N {
            drop(second);
            break;
        }
        i += 1;
    }
    loop {
        if t.pass(t.len()) > 4 * N {
            return drop(third);
        }
    }
}

#[cancellable]
#[kernel]
pub fn a_body_that_initialises_a_variable(t: &Trace) {
    let (first, second);
    loop {
        if t.pass(t.len()) > N {
            first = Guard(t, 1);
            break;
        }
    }
    'found: {
        for i in 0..2 * N {
            if t.pass(i) == N {
                second = Guard(t, i);
                break 'found;
            }
        }
        return;
    }
    t.write(first.get() + second.get());
}

#[cancellable]
#[kernel]
#[allow(clippy::blocks_in_conditions)]
pub fn a_condition_that_initialises_a_variable(t: &Trace) {
    let (mut i, mut twice) = (0, 0);
    let mut square;
    while i < N && {
        square = i * i;
        twice < 2 * N
    } {
        t.write(square);
        twice += 2;
        i += 1;
    }
}

#[cancellable]
#[kernel]
pub fn a_loop_of_type_never(t: &Trace) {
    let Some(_) = t.pass(None::<u32>) else {
        loop {
            if t.pass(t.len()) > N {
                return;
            }
        }
    };
    t.write("never");
}

#[cancellable]
#[kernel]
pub fn items_in_a_body_exist_once(t: &Trace) {
    let mut address = None;
    for i in 0..N {
        static ONCE: u32 = 7;
        const TWICE: u32 = 2;
        struct Local(u32);
        fn sum(n: u32) -> u32 {
            let mut sum = 0;
            for i in 0..n {
                sum += i;
            }
            sum
        }
        let here = &raw const ONCE;
        t.write((
            *address.get_or_insert(here) == here,
            Local(sum(i) * TWICE).0,
        ));
    }
}

#[cancellable]
#[kernel]
pub fn cfg_and_lints_on_statements(t: &Trace) {
    #[cfg(not(test))]
    for i in 0..MISSING {
        t.write(i);
    }
    #[cfg(test)]
    for i in 0..N {
        #[cfg(not(test))]
        break;
        t.write(i);
    }
    #[allow(unused_variables)]
    for unused in 0..N {
        t.write(0);
    }
}

#[cancellable]
#[kernel]
#[rustfmt::skip]
pub fn inner_attributes_of_a_body(t: &Trace) {
    for i in 0..N {
        #![allow(unused_variables)]
        let unused = t.pass(i);
    }
    let mut i = 0;
    while i < N {
        #![allow(unused_variables)]
        let unused = t.pass(i);
        i += 1;
    }
}

#[cancellable]
#[kernel]
pub fn const_contexts_are_left_alone(t: &Trace) {
    const SUM: usize = {
        let (mut sum, mut i) = (0, 0);
        while i < 100 {
            sum += i;
            i += 1;
        }
        sum
    };
    let inline = const {
        let mut i = 0;
        while i < 100 {
            i += 7;
        }
        i
    };
    let array: [u8; {
        let mut n = 0;
        while n < 3 {
            n += 1;
        }
        n
    }] = [1; {
        let mut n = 9;
        while n > 3 {
            n -= 1;
        }
        n
    }];
    let generic = std::array::from_fn::<
        _,
        {
            let mut n = 0;
            while n < 2 {
                n += 1;
            }
            n
        },
        _,
    >(|i| i);
    for i in 0..N {
        t.write((i, SUM, inline, array, generic));
    }
}

#[cancellable]
#[kernel]
pub fn generated_names_do_not_collide(t: &Trace) {
    let (__cancel, __cancel_by_hand, __launch, __pace, __light) = (1, 2, 3, 4, 5);
    let (__iter, __strip, __item) = (6, 7, 8);
    '__strips: for i in 0..2 * N {
        let mut j = 0;
        while j < N {
            t.write([__cancel, __cancel_by_hand, __launch, __pace, __light]);
            t.write([__iter, __strip, __item]);
            j += 1;
            if i < N {
                continue '__strips;
            }
            if j == 2 {
                break '__strips;
            }
        }
    }
}

#[cancellable]
#[kernel]
#[allow(dead_code)]
pub fn prelude_names_may_be_shadowed(t: &Trace) {
    struct Some;
    struct None;
    struct Option;
    trait IntoIterator {}
    mod core {}
    for i in 0..N {
        t.write(i);
    }
}

variants!("control.rs");
