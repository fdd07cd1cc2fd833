//! What was done to a kernel, for its user to read.

use std::collections::HashMap;
use std::fmt;

use crate::Place;
use crate::location::RawPlace;

/// One of [`Report::cycles`], as the passes write it.
pub type Entry = (RawPlace, Cycle, Treatment);

/// What finishing did to one kernel and the functions that it calls. `P` is how it names a place.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report<P = Place> {
    /// Its loops and recursions.
    pub cycles: Vec<(P, Cycle, Treatment)>,
    /// Its barriers and collectives that were changed.
    pub repairs: Vec<(P, Repair)>,
    /// How many PTX instructions it had, and how many it has without the slow path.
    pub instructions: [usize; 2],
}

/// Code that can run again and again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cycle {
    /// A loop within so many others of its function.
    Loop(usize),
    /// A loop with more than one way in.
    Irreducible,
    /// A function that can call itself.
    Recursion,
}

/// How a [`Cycle`] comes to an end after a cancel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Treatment {
    /// It got a gate, since it is not known to be short.
    Gated,
    /// Each iteration passes a poll that was there for another reason.
    Polled,
    /// It needs no gate: it is short, and goes round at most so many times.
    Bounded(u64),
    /// It runs to its end.
    Exempt(Exemption),
}

/// Why a [`Cycle`] must not be cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exemption {
    /// The kernel has a `stop` option.
    StopOption,
    /// It lies in a region that does not poll, of which the source has some.
    NoPoll,
    /// It runs with a spin lock held.
    SpinLock,
    /// It may be a copy of fixed size.
    FixedCopy,
}

/// What makes a barrier or collective safe after a cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Repair {
    /// Its threads count heads, and all leave if one was cut.
    HeadCount,
    /// Its lanes look for a cut before they use its result.
    LookAfter,
    /// It is no longer aligned, since lanes of a warp may come to different copies of it.
    Unaligned,
    /// It has a thread count, so its threads first meet in a way that they can give up.
    StandIn,
}

impl<P> Report<P> {
    pub(crate) fn new(instructions: usize) -> Self {
        Self {
            cycles: Vec::new(),
            repairs: Vec::new(),
            instructions: [instructions; 2],
        }
    }

    pub(crate) fn map<Q>(self, place: impl Fn(P) -> Q) -> Report<Q> {
        let cycles = self.cycles.into_iter();
        Report {
            cycles: cycles
                .map(|(at, cycle, how)| (place(at), cycle, how))
                .collect(),
            repairs: self
                .repairs
                .into_iter()
                .map(|(at, how)| (place(at), how))
                .collect(),
            instructions: self.instructions,
        }
    }
}

/// A line for each entry. Equal ones, as copies of a loop's body give, share a line.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cycles = self
            .cycles
            .iter()
            .map(|(at, cycle, how)| format!("{cycle} {at}: {how}"));
        let repairs = self
            .repairs
            .iter()
            .map(|(at, how)| format!("barrier or collective {at}: {how}"));
        let lines = Vec::from_iter(cycles.chain(repairs));
        let mut counts = HashMap::new();
        lines
            .iter()
            .for_each(|line| *counts.entry(line).or_insert(0) += 1);
        for line in &lines {
            match counts.remove(line) {
                None => {}
                Some(1) => writeln!(f, "{line}")?,
                Some(count) => writeln!(f, "{line} ({count} times)")?,
            }
        }
        let [before, after] = self.instructions;
        write!(f, "PTX instructions: {before} -> {after}")
    }
}

impl fmt::Display for Cycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Loop(0) => f.write_str("loop"),
            Self::Loop(depth) => write!(f, "loop at depth {}", depth + 1),
            Self::Irreducible => f.write_str("loop with several ways in"),
            Self::Recursion => f.write_str("recursion"),
        }
    }
}

impl fmt::Display for Treatment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gated => "gated, since it is not known to be short",
            Self::Polled => "passes a poll in each iteration",
            Self::Bounded(trips) => return write!(f, "bounded, by at most {trips} iterations"),
            Self::Exempt(Exemption::StopOption) => "exempt, by the `stop` option",
            Self::Exempt(Exemption::NoPoll) => "exempt, in a region that does not poll",
            Self::Exempt(Exemption::SpinLock) => "exempt, since a spin lock is held",
            Self::Exempt(Exemption::FixedCopy) => "exempt, as a copy of fixed size",
        })
    }
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::HeadCount => "counts heads",
            Self::LookAfter => "looks for a cut afterwards",
            Self::Unaligned => "made unaligned",
            Self::StandIn => "follows a stand-in that can give up",
        })
    }
}
