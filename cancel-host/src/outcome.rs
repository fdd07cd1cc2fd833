//! How a job ends.

use std::fmt;

/// How a job ended, unless it failed. A found value outranks a cancel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome<T = ()> {
    /// Every thread of every launch ran to its end, even if a cancel came late.
    Completed,
    /// A thread called `finish!` with this value.
    Found(T),
    /// A cancel cut some threads, or kept a launch from running.
    Cancelled(Stop),
}

/// A cancel that took effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stop {
    /// The first cancel that reached the job.
    pub cause: Cause,
    /// How many launches of `stop = between_launches` kernels ran.
    pub steps: u32,
}

/// What cancelled a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// [`Job::cancel`](crate::Job::cancel), or dropping or detaching the job.
    Requested,
    /// A token given to [`Job::cancel_on`](crate::Job::cancel_on).
    Token,
    /// [`Job::timeout`](crate::Job::timeout).
    Timeout,
    /// [`Job::cancel_on_ctrl_c`](crate::Job::cancel_on_ctrl_c).
    CtrlC,
    /// Another job of the [`Race`](crate::Race) finished or failed.
    Sibling,
    /// A test's [`StopAt`](crate::StopAt).
    Injected,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Requested => "the host asked for it",
            Self::Token => "the token was cancelled",
            Self::Timeout => "time ran out",
            Self::CtrlC => "Ctrl-C was pressed",
            Self::Sibling => "another job ended the race",
            Self::Injected => "a test injected a stop",
        })
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.steps {
            0 => self.cause.fmt(f),
            1 => write!(f, "{} after 1 whole step", self.cause),
            steps => write!(f, "{} after {steps} whole steps", self.cause),
        }
    }
}
