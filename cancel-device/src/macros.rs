//! The macros for use inside a `#[cancellable]` function.
//!
//! Each reaches the function's handle through a local macro that the attribute defines, which also
//! works from inside users' own macros. Its name is what rustc prints when the attribute is missing.

/// Stops the whole job, and hands a value to the host as `Outcome::Found`.
///
/// The value has the kernel's `result` type; a bare `finish!()` serves kernels without one. Of
/// several threads that finish, the first wins. The thread leaves at once: the type is `!`.
#[macro_export]
macro_rules! finish {
    () => {
        $crate::finish!(())
    };
    ($value:expr $(,)?) => {
        this_needs_a_cancellable_function!().finish($value)
    };
}

/// Stops the whole job with an error that gives this `u32` code, the place, the block and the
/// thread. The CUDA context lives on. The type is `!`.
#[macro_export]
macro_rules! fail {
    ($code:expr $(,)?) => {
        this_needs_a_cancellable_function!().fail($code, ::core::file!(), ::core::line!())
    };
}

/// As [`fail!`], and then traps, which also ends threads that cannot poll. The CUDA context is lost.
#[macro_export]
macro_rules! abort {
    ($code:expr $(,)?) => {
        this_needs_a_cancellable_function!().abort($code, ::core::file!(), ::core::line!())
    };
}

/// Leaves the kernel here if the job has stopped. It works under its own function's `#[no_poll]`
/// too, but not in a function that is called from there.
#[macro_export]
macro_rules! poll {
    () => {
        $crate::__rt::poll::<{ this_needs_a_cancellable_function!(no_poll_depth) }, 0>()
    };
}

/// Waits for other threads. If one of them has been cut, all leave here.
///
/// | Form | Who meets |
/// |---|---|
/// | `meet!(block)` | every thread of the block that has not returned |
/// | `meet!(warp)` | every lane of the warp that has not returned |
/// | `meet!(lanes = mask)` | the lanes in `mask` |
///
/// Every barrier and collective does the same. Put this before a `#[no_poll]` region in which
/// threads meet, so that they run all of the region or none of it.
#[macro_export]
macro_rules! meet {
    (block) => {
        $crate::portable::thread::sync_threads()
    };
    (warp) => {
        $crate::meet!(lanes = u32::MAX)
    };
    (lanes = $mask:expr) => {
        $crate::__rt::meet_lanes($mask)
    };
    ($($other:tt)*) => {
        ::core::compile_error!(
            "say who meets: `meet!(block)`, `meet!(warp)` or `meet!(lanes = mask)`"
        )
    };
}

/// Adds a `u64` to the count that the host reads from `Job::progress`.
///
/// It is one atomic add on a word that the whole job shares, so call it once per block or per
/// large piece of work.
#[macro_export]
macro_rules! progress {
    ($units:expr $(,)?) => {
        this_needs_a_cancellable_function!().progress($units)
    };
}

/// The [`Cancel`](crate::Cancel) to pass to a helper or to [`polled`](crate::PollExt::polled).
#[macro_export]
macro_rules! handle {
    () => {
        this_needs_a_cancellable_function!().lend()
    };
}
