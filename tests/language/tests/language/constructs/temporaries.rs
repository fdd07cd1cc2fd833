//! When things are dropped. Some of these traces differ between editions.

use cancel_language_tests::prelude::*;

#[cancellable]
#[kernel]
pub fn temporaries_of_the_iterator_outlive_the_loop(t: &Trace) {
    let _whole = Guard(t, 0);
    for i in 0..Guard(t, N).get() {
        t.write(i);
    }
    t.write("after");
}

#[cancellable]
#[kernel]
pub fn a_loop_at_the_end_of_a_block(t: &Trace) {
    {
        let _local = Guard(t, 1);
        for i in 0..Guard(t, N).get() {
            t.write(i);
        }
    }
    let _local = Guard(t, 2);
    while Guard(t, 3).get() > 0 && t.len() < 3 * N {}
}

#[cancellable]
#[kernel]
pub fn items_are_dropped_with_their_iteration(t: &Trace) {
    let pairs = || (0..N / 2).map(|i| (Guard(t, i), Guard(t, N + i)));
    for _ in pairs() {
        t.write("unbound");
    }
    for (_, _second) in pairs() {
        let _local = Guard(t, 0);
    }
}

#[cancellable]
#[kernel]
pub fn the_iterator_is_dropped_after_a_break(t: &Trace) {
    let guards: [_; 260] = std::array::from_fn(|i| Guard(t, i as u32));
    for guard in guards {
        if guard.get() == N {
            break;
        }
    }
    let owner = Guard(t, 0);
    for i in (0..N).map(move |i| i + owner.get()) {
        t.write(i);
    }
    t.write("after");
}

#[cancellable]
#[kernel]
pub fn temporaries_of_a_condition(t: &Trace) {
    let mut i = 0;
    while Guard(t, 1).get() > 0 && i < N && Guard(t, 2).get() > 0 {
        i += 1;
    }
    while let 1.. = Guard(t, i).get() {
        i -= 1;
        t.write(i);
    }
}

#[cancellable]
#[kernel]
pub fn temporaries_at_the_end_of_a_body(t: &Trace) {
    for i in 0..N {
        let _local = Guard(t, 0);
        t.write(Guard(t, i).get())
    }
    let mut i = 0;
    while i < N {
        i += 1;
        let _local = Guard(t, 0);
        if let 0 = Guard(t, i % 2).get() {
            t.write("even")
        } else {
            t.write("odd")
        }
    }
}

#[cancellable]
#[kernel]
pub fn temporaries_at_the_end_of_a_value(t: &Trace) {
    for i in 0..N / 2 {
        let value = {
            let _local = Guard(t, 0);
            Guard(t, i).get()
        };
        t.write(value);
    }
    let _local = Guard(t, 1);
    t.write(
        loop {
            if t.is_lucky(3) {
                break Guard(t, 2).get();
            }
        } + Guard(t, 3).get(),
    )
}

#[cancellable]
#[kernel]
pub fn temporaries_at_the_end_of_a_block_that_does_not_poll(t: &Trace) {
    for i in 0..N / 2 {
        #[no_poll]
        {
            let _local = Guard(t, 0);
            t.write(Guard(t, i).get())
        }
    }
}

variants!("temporaries.rs");
