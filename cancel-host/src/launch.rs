//! The launch macros.

/// Queues a launch of a [`Kernel`](crate::Kernel) as part of a [`Job`](crate::Job), and returns a `Result<()>`.
///
/// ```text
/// launch!(job, kernel<<<grid, block, shared_bytes>>>(args...))
/// launch!(job, kernel<<<grid, block, shared_bytes, stream>>>(args...))   // on another stream
/// launch!(job, module.name<<<grid, block, shared_bytes>>>(args...))      // looks it up first
/// launch!(job, kernel<<<grid, block, shared_bytes>>>(args...), &blocks)  // records or resumes
/// ```
///
/// The last item before `>>>` is a single token: put a longer expression in parentheses. A slice
/// is passed as its pointer and its length. The arguments' count and sizes and the result type are
/// checked. Once the job has stopped, the launch is skipped. See [`Blocks`](crate::Blocks) for the last form, and
/// [`Call`](crate::Call) for launch attributes and for arguments that are known only at run time.
///
/// # Safety
/// As for any kernel launch: the arguments must be what the kernel expects, and the memory that
/// they point to must live until the job has ended.
#[macro_export]
macro_rules! launch {
    ($($launch:tt)*) => { $crate::__launch!([launch()] $($launch)*) };
}

/// Runs a launch of a `stop = between_blocks` kernel in time slices, until it is done or the job
/// stops. Between slices, other work gets the GPU.
///
/// ```text
/// launch_in_slices!(slice, job, kernel<<<grid, block, shared_bytes>>>(args...))
/// ```
///
/// It takes every form of [`launch!`], and blocks the calling thread. Each slice runs at least one
/// block, and starts no block after `slice`, a `Duration` of at most two seconds. The outcome comes
/// from the job, as after any launch.
///
/// # Safety
/// As for [`launch!`].
#[macro_export]
macro_rules! launch_in_slices {
    ($slice:expr, $($launch:tt)*) => { $crate::__launch!([launch_in_slices($slice)] $($launch)*) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __launch {
    ($how:tt $job:expr, $module:ident . $name:ident <<< $($rest:tt)*) => {
        match $module.kernel(::core::stringify!($name)) {
            Ok(kernel) => $crate::__launch!($how $job, kernel <<< $($rest)*),
            Err(error) => Err(error),
        }
    };
    ($how:tt $job:expr, $kernel:ident <<<$grid:expr, $block:expr, $shared:tt>>> $($rest:tt)*) => {
        $crate::__launch!($how $job, $kernel, ($grid, $block, $shared), $($rest)*)
    };
    ($how:tt $job:expr, $kernel:ident <<<$grid:expr, $block:expr, $shared:expr, $stream:tt>>> $($rest:tt)*) => {
        match $job.on(&$stream) {
            Ok(job) => $crate::__launch!($how job, $kernel, ($grid, $block, $shared), $($rest)*),
            Err(error) => Err(error),
        }
    };
    (
        [$($how:tt)*] $job:expr, $kernel:ident, ($grid:expr, $block:expr, $shared:expr),
        ($($arg:expr),* $(,)?) $(, $blocks:expr)? $(,)?
    ) => {{
        #[allow(unused_parens)]
        let shared = $shared;
        $job.call(&$kernel, $grid, $block).shared_bytes(shared) $(.arg($arg))* $(.blocks($blocks))? .$($how)*
    }};
}
