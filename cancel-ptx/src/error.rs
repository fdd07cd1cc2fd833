//! What can go wrong.

use std::fmt;

/// A place in a kernel, or in a function that it calls.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The function that it is in. A Rust name is demangled.
    pub function: String,
    /// The source file and line, if the PTX has them.
    pub source: Option<(String, u32)>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in `{}`", self.function)?;
        self.source
            .iter()
            .try_for_each(|(file, line)| write!(f, " at {file}:{line}"))
    }
}

/// Why a whole module cannot be finished.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not a whole PTX module.
    #[error("line {line} of the PTX: {problem}: pass all the text that the compiler wrote")]
    Syntax {
        /// Counted from 1.
        line: usize,
        /// What is wrong there.
        problem: String,
    },
    /// The module uses a name that this crate needs.
    #[error(
        "the PTX has the name `{0}`, and names that start with `__cancel_` are reserved: rename it"
    )]
    ReservedName(String),
    /// The module was finished by another version, or changed since.
    #[error("this PTX was finished by another version of cancel-ptx, or changed since: rebuild it")]
    Stale,
    /// A kernel that was named is not among the module's plain ones.
    #[error("the PTX has no plain kernel `{name}`; those that it has are: {}", known.join(", "))]
    NoSuchKernel {
        /// The name that was asked for.
        name: String,
        /// The names that would have worked.
        known: Vec<String>,
    },
    /// The module is finished, and what was asked needs it as the compiler wrote it.
    #[error("this PTX is finished already: pass it as the compiler wrote it")]
    AlreadyFinished,
    /// The module is larger than [`LARGEST_MODULE`](crate::LARGEST_MODULE).
    #[error("the PTX has {0} bytes, which is over the limit of 1 GiB: split the module")]
    TooLarge(usize),
}

/// Why a kernel cannot be made to stop, or to stop safely.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Refusal {
    /// The kernel's name.
    pub kernel: String,
    /// Every place at fault. There is at least one.
    pub problems: Vec<Problem>,
}

/// One place at fault.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// What is wrong.
    pub cause: Cause,
    /// Where.
    pub place: Place,
}

/// What is wrong at a place. Each prints with its fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The kernel lacks the marks that this version of `#[cancellable]` writes.
    #[error(
        "it lacks the marks of this version of cancel-device: rebuild it with the same version as \
         cancel-host, and load the PTX as the compiler wrote it"
    )]
    OtherVersion,
    /// A function's text cannot be read.
    #[error("{0}")]
    Unreadable(Error),
    /// It calls a function of which the module has no code.
    #[error(
        "it calls `{0}`, whose code is not in the module and so cannot poll: link that in first"
    )]
    UnknownCallee(String),
    /// With this instruction, no thread of a running block may be cut.
    #[error(
        "`{0}` could run after a thread of its block was cut: use `stop = between_blocks`, without \
         `finish!` or `fail!`"
    )]
    NeedsWholeBlock(String),
    /// With this instruction, no block of a running launch may be cut or skipped.
    #[error(
        "`{0}` could run after a block of its cluster was cut: use `stop = between_launches`, without \
         `finish!` or `fail!`"
    )]
    NeedsWholeLaunch(String),
    /// A wait for an mbarrier does not poll, though the thread that it waits for can be cut.
    #[error(
        "`{0}` does not poll here, and could wait for ever for a thread that was cut: move the wait \
         out of `#[no_poll]`, or do without `finish!` and `fail!` under `stop`"
    )]
    UnpolledWait(String),
    /// One barrier is used both with a thread count and without.
    #[error(
        "this barrier has a thread count, and may have the same number as one of the whole block: \
         give it a number of its own"
    )]
    SharedBarrier,
    /// It is not clear who is cut together in an `#[on_cut]` loop.
    #[error(
        "threads may meet in this `#[on_cut]` loop, so say who is cut together: `#[on_cut(block => ..)]` \
         if the whole block starts each iteration, else `#[on_cut(thread => ..)]`"
    )]
    UnclearOnCut,
    /// The code of an `#[on_cut]` has a barrier or collective.
    #[error(
        "other threads may have left when `#[on_cut]` code runs: remove its barrier or collective"
    )]
    MeetingInOnCut,
    /// The parameters leave no room for the hidden one.
    #[error(
        "its parameters take {taken} bytes, which leaves no room for the {needed} that stopping needs \
         within the limit of {limit}: pass a large one through a buffer"
    )]
    NoRoomForParameter {
        /// By the kernel's own.
        taken: u64,
        /// By the hidden one.
        needed: u64,
        /// For all together.
        limit: u64,
    },
    /// The kernel's shared memory leaves no room for so many bytes.
    #[error(
        "its barriers need {0} bytes of shared memory to notice a cut thread, and its own variables fill \
         the 48 KiB that can be declared: make one of them dynamic shared memory"
    )]
    NoRoomInSharedMemory(u64),
    /// Loops nest more deeply than [`DEEPEST_NEST`](crate::DEEPEST_NEST).
    #[error(
        "its loops nest more than {} deep: move the inner ones into a function",
        crate::DEEPEST_NEST
    )]
    DeepNest,
    /// It has something that compilers do not write, and this crate does not handle.
    #[error("it has {0}, which cancel-ptx does not handle: compile it from source again")]
    Unsupported(&'static str),
    /// The verifier could not prove this of the finished code.
    #[error("it could not be proved that {0}: this is a fault in cancel-ptx, so please report it")]
    Unproved(&'static str),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel `{}` cannot be stopped safely", self.kernel)?;
        self.problems
            .iter()
            .try_for_each(|problem| write!(f, "\n  {problem}"))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.cause)
    }
}
