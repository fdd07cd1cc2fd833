//! Where a kernel polls, and whether the host is told that it does.

use cancel_host::cpu::{self, Settings};
use cancel_host::{Error, Job, launch};
use cancel_language_tests::prelude::*;
use cancel_language_tests::{Runner, library, settings};

/// Makes a kernel, and a test of how many effects it has had at each poll after its entry's.
macro_rules! polls_at {
    ($(#[$attr:meta])+ fn $name:ident($t:ident) $body:block => $expected:expr) => {
        mod $name {
            use super::*;

            $(#[$attr])+
            #[kernel]
            fn kernel($t: &Trace) $body

            #[test]
            fn test() {
                let runner = Runner::new(concat!(stringify!($name), "::kernel"));
                let expected = Vec::<usize>::from_iter($expected);
                assert_eq!(runner.polls()[1..], expected);
                assert!(expected.is_empty() || runner.kernel.polls());
            }
        }
    };
}

polls_at! {
    #[cancellable]
    fn a_for_loop_polls_at_its_head(t) {
        for i in 0..6 {
            t.write(i);
        }
    } => 0..6
}

polls_at! {
    #[cancellable]
    fn a_while_loop_polls_after_its_condition(t) {
        while t.pass(t.len()) < 5 {}
    } => 1..6
}

polls_at! {
    #[cancellable]
    fn a_polled_iterator_polls_before_each_item_and_its_end(t) {
        (0..6).polled(handle!()).for_each(|i| t.write(i));
    } => 0..=6
}

polls_at! {
    #[cancellable(every = 1)]
    fn every_1_polls_at_the_head_of_even_a_short_loop(t) {
        for i in 0..3 {
            t.write(i);
        }
    } => 0..3
}

polls_at! {
    #[cancellable(every = 3)]
    fn every_3_polls_at_every_third_head(t) {
        let n = 10;
        for i in 0..n {
            t.write(i);
        }
    } => [2, 5, 8]
}

polls_at! {
    #[cancellable(every = 1)]
    fn no_poll_covers_loops_blocks_closures_and_helpers(t) {
        #[no_poll]
        for _ in 0..2 {
            library::count(handle!(), t, N);
            while !t.is_lucky(40) {}
        }
        #[no_poll]
        {
            (0..N).polled(handle!()).for_each(|i| t.write(i));
            (0..2).for_each(|_| while !t.is_lucky(40) {});
        }
        let marked = #[no_poll] |n| {
            library::count(handle!(), t, n);
            while !t.is_lucky(40) {}
        };
        marked(N);
        let captures_only_the_handle = #[no_poll] |t| library::count(handle!(), t, N);
        captures_only_the_handle(t);
        let holds_a_block = |t| {
            #[no_poll]
            {
                library::count(handle!(), t, N);
            }
        };
        holds_a_block(t);
        let coerces: fn(&Trace) = #[no_poll] |t| while !t.is_lucky(40) {};
        coerces(t);
    } => []
}

#[cancellable]
fn critical(cancel: Cancel, t: &Trace) {
    #[no_poll]
    {
        library::count(cancel, t, N);
    }
    poll!();
}

polls_at! {
    #[cancellable]
    fn no_poll_covers_a_helpers_own_parameter(t) {
        critical(handle!(), t);
    } => [N as usize]
}

polls_at! {
    #[cancellable(every = 1)]
    fn a_loop_polls_around_a_block_that_does_not(t) {
        for _ in 0..3 {
            #[no_poll]
            for i in 0..100 {
                t.write(i);
            }
        }
    } => [0, 100, 200]
}

polls_at! {
    #[cancellable]
    fn a_poll_by_hand_works_under_no_poll(t) {
        #[no_poll]
        for i in 0..N {
            if i % 100 == 50 {
                poll!();
            }
            t.write(i);
        }
    } => [50, 150]
}

polls_at! {
    #[cancellable]
    fn a_poll_by_hand_works_in_a_closure(t) {
        let check = || poll!();
        t.write(0);
        check();
    } => [1]
}

/// Makes a kernel of each body, and checks what the host is told against what happens.
macro_rules! assert_polls {
    ($($name:ident: $polls:literal, |$t:ident| $body:block)*) => {$({
        #[cancellable]
        #[kernel]
        fn $name($t: &Trace) $body
        let runner = Runner::new(stringify!($name));
        assert_eq!(runner.kernel.polls(), $polls, stringify!($name));
        let (outcome, _) = runner.run::<()>(settings(1, Some(1)));
        assert_eq!(outcome != Ok(cancel_host::Outcome::Completed), $polls, stringify!($name));
    })*};
}

#[test]
fn the_host_is_told_whether_a_kernel_polls() {
    assert_polls! {
        straight: false, |t| { t.pass(0); }
        looping: true, |t| { for i in 0..N { t.write(i) } }
        muted: false, |t| { #[no_poll] for i in 0..N { t.write(i) } }
        lending: true, |t| { library::count(handle!(), t, N) }
    }
}

#[test]
fn a_cut_is_noticed_at_the_next_barrier_whatever_its_loop_is_called() -> Result<(), Error> {
    #[cancellable]
    #[kernel]
    fn in_a_closure(n: u32) {
        let dot = || for _ in 0..n {};
        thread::sync_threads();
        dot();
        thread::sync_threads();
    }
    #[cancellable]
    #[kernel]
    fn in_a_nest(_n: u32) {
        thread::sync_threads();
        for _ in (0..1).step_by(2) {
            for _ in 0..90 {}
        }
        thread::sync_threads();
    }
    struct Row(Cancel, u32);
    impl Row {
        #[cancellable(handle = self.0)]
        fn dot(&self) {
            for _ in 0..self.1 {}
        }
        #[cancellable(handle = self.0)]
        fn between_barriers(&self) {
            thread::sync_threads();
            self.dot();
            thread::sync_threads();
        }
    }
    #[cancellable]
    #[kernel]
    fn in_a_method(n: u32) {
        Row(handle!(), n).between_barriers();
    }
    for name in ["in_a_closure", "in_a_nest", "in_a_method"] {
        let kernel = Runner::new(name).kernel;
        let stops = cpu::sweep(Settings::default(), |stream| {
            let job = Job::<()>::new(stream)?;
            unsafe { launch!(job, kernel<<<1, 2, 0>>>(20u32))? };
            job.wait().map(drop)
        })?;
        assert!(stops > 2, "{name}");
    }
    Ok(())
}
