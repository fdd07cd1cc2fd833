//! `finish!` and `fail!` outside the kernel's own body, and helpers without a job.

use cancel_device::abort;
use cancel_host::cpu::Stream;
use cancel_host::{Error, Outcome};
use cancel_language_tests::prelude::*;
use cancel_language_tests::{Effect, Runner, library, settings};

/// How the kernel ends. It must not have run a destructor.
fn outcome(kernel: &str) -> cancel_host::Result<Outcome<u32>> {
    let (outcome, effects) = Runner::new(kernel).run(settings(5, None));
    assert!(
        !effects
            .iter()
            .any(|effect| matches!(effect, Effect::Drop(_)))
    );
    outcome
}

#[test]
fn a_helper_in_another_crate_finishes_the_job() {
    #[cancellable(result = u32)]
    #[kernel]
    fn finds(t: &Trace) {
        let _whole = Guard(t, 0);
        library::search(handle!(), N, |i| i * i > 10_000);
    }
    assert_eq!(outcome("finds"), Ok(Outcome::Found(101)));
}

#[test]
fn a_helper_fails_with_its_own_place_and_the_kernels_name() {
    #[cancellable(result = u32)]
    #[kernel]
    fn misses(t: &Trace) {
        let _whole = Guard(t, 0);
        library::search(handle!(), N, |_| false);
    }
    let Err(Error::Failed(failure)) = outcome("misses") else {
        panic!("it did not fail")
    };
    assert_eq!((failure.code, failure.kernel.as_str()), (N, "misses"));
    assert!(failure.file.ends_with("library.rs"), "{failure}");
}

#[test]
fn a_trait_method_finishes_through_a_field() {
    struct Sink(Cancel<u32>);
    impl Extend<u32> for Sink {
        #[cancellable(handle = self.0)]
        fn extend<I: IntoIterator<Item = u32>>(&mut self, items: I) {
            for item in items {
                if item > 99 {
                    finish!(item);
                }
            }
        }
    }
    #[cancellable(result = u32)]
    #[kernel]
    fn sinks(t: &Trace) {
        let _whole = Guard(t, 0);
        Sink(handle!()).extend((0..).step_by(7));
    }
    assert_eq!(outcome("sinks"), Ok(Outcome::Found(105)));
}

#[test]
fn a_closure_finishes_from_within_for_each() {
    #[cancellable(result = u32)]
    #[kernel]
    fn visits(t: &Trace) {
        let _whole = Guard(t, 0);
        (0..N).for_each(|i| {
            if i == 77 {
                finish!(i)
            }
        });
    }
    assert_eq!(outcome("visits"), Ok(Outcome::Found(77)));
}

#[test]
fn a_helper_is_generic_over_the_result() {
    #[cancellable]
    fn deliver<T: cancel_device::Pod>(cancel: Cancel<T>, value: T) -> ! {
        finish!(value)
    }
    #[cancellable(result = u32)]
    #[kernel]
    fn delivers(t: &Trace) {
        library::count(handle!(), t, 3);
        deliver(handle!(), 9u32);
    }
    assert_eq!(outcome("delivers"), Ok(Outcome::Found(9)));
}

macro_rules! require {
    ($condition:expr, $otherwise:ident!($value:expr)) => {
        if !$condition {
            $otherwise!($value);
        }
    };
}

macro_rules! finish_at {
    ($i:expr, $last:expr) => {
        require!($i < $last, finish!($i))
    };
}

#[test]
fn users_macros_finish_and_fail() {
    #[cancellable(result = u32)]
    #[kernel]
    fn finishes_in_a_macro(t: &Trace) {
        for i in 0..N {
            finish_at!(t.pass(i), 40);
        }
    }
    #[cancellable]
    #[kernel]
    fn fails_in_a_macro(t: &Trace) {
        for i in 0..N {
            require!(t.pass(i) < 30, fail!(i));
        }
    }
    assert_eq!(outcome("finishes_in_a_macro"), Ok(Outcome::Found(40)));
    let (failed, _) = Runner::new("fails_in_a_macro").run::<()>(settings(5, None));
    assert!(matches!(failed, Err(Error::Failed(failure)) if failure.code == 30));
}

#[test]
fn the_macros_that_leave_have_type_never() {
    #[cancellable(result = u32)]
    #[kernel]
    fn diverges(t: &Trace) {
        let text: &str = match t.len() {
            0 => "fine",
            1 => fail!(1),
            2 => abort!(2),
            _ => finish!(3),
        };
        let Ok(number) = text.parse::<u32>() else {
            finish!(4)
        };
        t.write(number);
    }
    assert_eq!(outcome("diverges"), Ok(Outcome::Found(4)));
}

#[cancellable]
fn sums(cancel: Cancel, n: u32) -> u32 {
    let mut sum = (0..n).polled(cancel).sum();
    for i in 0..n {
        sum += i;
    }
    let mut i = 0;
    while i < n {
        poll!();
        sum += i;
        i += 1;
    }
    sum
}

/// More than the longest strip.
const LONG: u32 = 10_000;

#[test]
fn a_helper_runs_as_cpu_code() {
    assert_eq!(sums(Cancel::NEVER, LONG), 3 * (0..LONG).sum::<u32>());
}

#[test]
fn a_helper_called_by_a_plain_kernel_is_never_stopped() {
    let (stream, (sender, sums_of_threads)) = (Stream::new(), std::sync::mpsc::channel());
    stream.configure(settings(1, Some(0)));
    let thread = move || sender.send(sums(Cancel::NEVER, LONG)).unwrap();
    stream.launch_plain(1, 2, thread).unwrap();
    stream.synchronize().unwrap();
    assert_eq!(
        Vec::from_iter(sums_of_threads.try_iter()),
        [3 * (0..LONG).sum::<u32>(); 2]
    );
}

#[test]
#[should_panic(expected = "has no job to finish")]
fn finishing_without_a_job_panics() {
    library::search(Cancel::NEVER, 1, |_| true);
}

#[test]
fn a_handle_that_outlived_its_kernel_cannot_overrun_another_jobs_result() {
    static KEPT: std::sync::OnceLock<Cancel<[u32; 1024]>> = std::sync::OnceLock::new();

    #[cancellable(result = [u32; 1024])]
    #[kernel]
    fn keeps_its_handle() {
        KEPT.get_or_init(|| handle!());
    }
    #[cancellable]
    fn finish_large(cancel: Cancel<[u32; 1024]>) {
        finish!([7; 1024]);
    }
    #[cancellable(result = u32)]
    #[kernel]
    fn uses_a_kept_handle(_t: &Trace) {
        finish_large(*KEPT.get().unwrap());
    }

    let (module, stream) = (cancel_host::cpu::Module::new(), Stream::new());
    let job = cancel_host::Job::<[u32; 1024]>::new(&stream).unwrap();
    // SAFETY: it has no parameters.
    unsafe { cancel_host::launch!(job, module.keeps_its_handle<<<1, 1, 0>>>()).unwrap() };
    assert_eq!(job.wait(), Ok(Outcome::Completed));
    let error = outcome("uses_a_kept_handle").unwrap_err().to_string();
    assert!(error.contains("another kernel's"), "{error}");
}
