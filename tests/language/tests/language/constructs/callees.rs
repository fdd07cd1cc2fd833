//! Loops that are not in the kernel's own body.

use std::hash::Hash;

use cancel_language_tests::library;
use cancel_language_tests::prelude::*;

#[cancellable]
fn each<T: Hash>(t: &Trace, items: impl IntoIterator<Item = T>, cancel: Cancel) -> u32 {
    let _local = Guard(t, 1);
    let mut count = 0;
    for item in items {
        t.write(item);
        count += 1;
    }
    count
}

#[cancellable]
#[kernel]
pub fn a_generic_helper(t: &Trace) {
    let _whole = Guard(t, 0);
    t.write(each(t, 0..N, handle!()));
    t.write(each(t, (0..2 * N).filter(|i| i % 2 == 0), handle!()));
}

#[cancellable]
fn descend(cancel: Cancel, t: &Trace, depth: u32) {
    for _ in 0..depth {
        descend(cancel, t, depth - 1);
    }
    if depth == 0 {
        library::count(cancel, t, N);
    }
}

#[cancellable]
#[kernel]
pub fn helpers_that_recurse_and_call_another_crate(t: &Trace) {
    descend(handle!(), t, 2);
}

#[cancellable]
#[kernel]
pub fn a_helper_declared_in_the_kernel(t: &Trace) {
    #[cancellable]
    fn inner(mut cancel: Cancel, t: &Trace) {
        library::count(handle!(), t, N);
        cancel = Cancel::NEVER;
        library::count(cancel, t, 3);
    }
    inner(handle!(), t);
}

struct Walker<'a> {
    cancel: Cancel,
    trace: &'a Trace,
}

trait Walk {
    fn trace(&self) -> &Trace;

    #[cancellable]
    fn provided(&self, cancel: Cancel) {
        for i in 0..N {
            self.trace().write(i);
        }
    }
}

impl Walk for Walker<'_> {
    fn trace(&self) -> &Trace {
        self.trace
    }
}

impl Walker<'_> {
    #[cancellable]
    fn consume(self, cancel: Cancel) {
        while self.trace.pass(self.trace.len()) < 3 * N {}
    }
}

impl Iterator for Walker<'_> {
    type Item = ();

    #[cancellable(handle = self.cancel)]
    fn next(&mut self) -> Option<()> {
        for i in 0..N {
            self.trace.write(i);
        }
        None
    }
}

#[cancellable]
#[kernel]
pub fn methods_and_trait_methods(t: &Trace) {
    let mut walker = Walker {
        cancel: handle!(),
        trace: t,
    };
    walker.next();
    let erased: &dyn Walk = &walker;
    erased.provided(handle!());
    walker.consume(handle!());
}

#[cancellable]
#[kernel]
pub fn closures_that_capture(t: &Trace) {
    let borrows = |n| {
        for i in 0..n {
            t.write(i);
        }
    };
    borrows(N);
    let guard = Guard(t, 0);
    let moves = move || -> u32 {
        while guard.get() + t.len() < 3 * N {}
        guard.1
    };
    t.write(moves());
    (0..2).for_each(|_| {
        (0..1).for_each(|_| {
            for i in 0..N {
                t.write(i);
            }
        })
    });
}

#[cancellable]
#[kernel]
pub fn closures_that_capture_only_the_handle(t: &Trace) {
    let marked = #[cancellable]
    |t: &Trace| {
        for i in 0..N {
            t.write(i);
        }
    };
    marked(t);
    let lends = |t: &Trace| {
        library::count(handle!(), t, N);
        for i in 0..N {
            t.write(i);
        }
    };
    lends(t);
}

fn double(n: u32) -> u32 {
    2 * n
}

#[cancellable]
#[kernel]
pub fn closures_that_coerce_to_fn(t: &Trace) {
    for i in 0..N {
        let sum: fn(u32) -> u32 = |n| {
            let mut sum = 0;
            for i in 0..n {
                sum += double(i);
            }
            assert!(sum < u32::MAX, "{}", format!("{sum}"));
            sum
        };
        let double = sum(i);
        t.write(double);
    }
}

#[cancellable]
#[kernel]
pub fn a_closure_that_outlives_its_iteration(t: &Trace) {
    let n = N;
    let mut kept = None;
    for i in 0..n {
        t.write(i);
        kept = Some(|| {
            for j in 0..n {
                t.write(j);
            }
        });
    }
    kept.unwrap()();
}

#[cancellable]
fn deferred(cancel: Cancel, t: &Trace) -> impl Fn(u32) {
    move |n| {
        for i in 0..n {
            t.write(i);
        }
    }
}

#[cancellable]
#[kernel]
pub fn a_closure_that_outlives_its_helper(t: &Trace) {
    deferred(handle!(), t)(N);
}

#[cancellable]
#[kernel]
pub fn iterators_own_loops(t: &Trace) {
    (0..N).polled(handle!()).for_each(|i| t.write(i));
    t.write((0..N).polled(handle!()).map(|i| t.pass(i)).sum::<u32>());
    t.write((0..N).polled(handle!()).rev().fold(0, |a, i| a ^ t.pass(i)));
    t.write((0..).polled(handle!()).find(|&i| t.pass(i) == N));
}

#[cancellable]
fn for_ever(cancel: Cancel, t: &Trace) -> ! {
    loop {
        if t.pass(t.len()) == N {
            std::panic::resume_unwind(Box::new(()));
        }
    }
}

#[cancellable]
#[kernel]
pub fn a_helper_that_never_returns(t: &Trace) {
    let run = std::panic::AssertUnwindSafe(|| for_ever(handle!(), t));
    t.write(std::panic::catch_unwind(run).is_err());
}

variants!("callees.rs");
