//! What can go wrong.

use std::fmt;

use cancel_device::control::FailureSite;

use crate::Cause;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job, a launch or a module failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A thread called `fail!`. The context lives on.
    #[error("{0}")]
    Failed(Box<Failure>),
    /// A thread called `abort!`.
    #[error("{0}, and aborted: the CUDA context is lost")]
    Aborted(Box<Failure>),
    /// A kernel faulted or panicked, or the driver refused a call.
    #[error("{during}: {message}")]
    Driver {
        /// What this crate was doing.
        during: &'static str,
        /// The `CUresult`.
        code: u32,
        /// The driver's name for it, and its explanation.
        message: String,
    },
    /// The CPU executor found the kernel at fault.
    #[error(transparent)]
    Executor(#[from] crate::cpu::Fault),
    /// A wait with a limit ran out. The job is intact: wait again, or [`detach`](crate::Job::detach) it.
    #[error("the job is still running{}", match cancelled {
        Some(cause) => format!(
            " though it was cancelled ({cause}): its kernel has no room on the GPU, or is in code that is exempt from polling"
        ),
        None => String::new(),
    })]
    StillRunning {
        /// The cancel that it has not reacted to, if there was one.
        cancelled: Option<Cause>,
    },
    /// There is no NVIDIA driver.
    #[error("no NVIDIA driver was found ({0}): install one, or use the CPU executor")]
    NoDriver(String),
    /// The driver finds no GPU.
    #[error("the NVIDIA driver finds no GPU: check `nvidia-smi` and CUDA_VISIBLE_DEVICES")]
    NoGpu,
    /// This thread has no CUDA context.
    #[error("no CUDA context is current on this thread: create one first")]
    NoContext,
    /// The context was destroyed or reset.
    #[error("the CUDA context was destroyed: create a new one and load the module again")]
    ContextDestroyed,
    /// The module has no such kernel.
    #[error("there is no kernel `{name}`; the cancellable ones are: {}", known.join(", "))]
    NoSuchKernel {
        /// The name that was asked for.
        name: String,
        /// The names that would have worked.
        known: Vec<String>,
    },
    /// The kernel lacks the attribute.
    #[error(
        "kernel `{0}` cannot be stopped: add `#[cancellable]` to it, or pass the PTX through \
         `mark_cancellable` with its name before you load it"
    )]
    NotCancellable(String),
    /// A cancellable kernel was looked up as a plain one.
    #[error(
        "kernel `{0}` is `#[cancellable]`: get it with `kernel(\"{0}\")` and launch it through a `Job`"
    )]
    NotPlain(String),
    /// The text is not a PTX module that can be loaded.
    #[error(transparent)]
    Ptx(#[from] cancel_ptx::Error),
    /// The kernel cannot be made to stop, or to stop safely.
    #[error(transparent)]
    Refused(#[from] cancel_ptx::Refusal),
    /// The arguments do not fit the kernel.
    #[error(
        "kernel `{kernel}` takes arguments of {expected:?} bytes, {} in all, but got {} of {given:?} \
         (a slice is a pointer and a length)", expected.len(), given.len()
    )]
    Arguments {
        /// The kernel's name.
        kernel: String,
        /// The size of each parameter.
        expected: Vec<usize>,
        /// The size of each argument.
        given: Vec<usize>,
    },
    /// The job's result type is not the kernel's.
    #[error(
        "the kernel finishes with {kernel}, but the job expects {job}: make the two types the same"
    )]
    ResultType {
        /// The kernel's type.
        kernel: String,
        /// The job's type.
        job: String,
    },
    /// Any other misuse. The text names the cause and the fix.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }

    /// Whether the context runs nothing any more, unlike after a call that the driver only refused.
    pub(crate) fn loses_context(&self) -> bool {
        // Uncorrectable memory and link errors, and every way in which a kernel faults.
        matches!(
            self,
            Self::ContextDestroyed
                | Self::Driver {
                    code: 214 | 220 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911,
                    ..
                }
        )
    }

    /// Whether a `trap` instruction ends a kernel this way.
    pub(crate) fn is_trap(&self) -> bool {
        const ILLEGAL_INSTRUCTION: u32 = 715;
        const LAUNCH_FAILED: u32 = 719;
        matches!(
            self,
            Self::Driver {
                code: ILLEGAL_INSTRUCTION | LAUNCH_FAILED,
                ..
            } | Self::Executor(crate::cpu::Fault::Trap)
        )
    }
}

/// Where a thread called `fail!` or `abort!`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// The macro's argument.
    pub code: u32,
    /// The kernel's name.
    pub kernel: String,
    /// The source file. A very long path loses its start.
    pub file: String,
    /// The line in that file.
    pub line: u32,
    /// The block's index.
    pub block: [u32; 3],
    /// The thread's index in its block.
    pub thread: [u32; 3],
}

impl Failure {
    pub(crate) fn at(place: &FailureSite, kernel: &str) -> Box<Self> {
        let len = place.file_len as usize;
        let tail = String::from_utf8_lossy(&place.file[..len.min(place.file.len())]);
        let dots = if len > place.file.len() { "..." } else { "" };
        let FailureSite {
            code,
            line,
            block,
            thread,
            ..
        } = *place;
        Box::new(Self {
            code,
            kernel: kernel.into(),
            file: format!("{dots}{tail}"),
            line,
            block,
            thread,
        })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            code,
            kernel,
            file,
            line,
            ..
        } = self;
        let [block, thread] = [self.block, self.thread].map(|index| match index {
            [x, 0, 0] => x.to_string(),
            [x, y, z] => format!("({x}, {y}, {z})"),
        });
        write!(
            f,
            "kernel `{kernel}` failed with code {code} at {file}:{line}, in block {block}, thread {thread}"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_fault_that_the_driver_calls_fatal_loses_the_context() {
        let loses_context = |code| {
            let (during, message) = ("running the job", String::new());
            Error::Driver {
                during,
                code,
                message,
            }
            .loses_context()
        };
        assert!(
            [226, 700, 719, 721, 810, 911]
                .into_iter()
                .all(loses_context)
        );
        assert!(![1, 2, 600, 701, 100_000].into_iter().any(loses_context));
    }
}
