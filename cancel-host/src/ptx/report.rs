//! The check of a module, for users with no GPU at hand.

use std::collections::BTreeMap;

use super::entries;
use crate::Result;

/// What loading a module would make of its `#[cancellable]` kernels.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "a refused kernel is no error until `require_all` makes it one"]
#[non_exhaustive]
pub struct PtxReport {
    /// By name. An error is the one that asking the loaded module for that kernel gives.
    pub kernels: BTreeMap<String, Result<Accepted>>,
}

/// A kernel that can be stopped safely.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Accepted {
    /// Whether anything in it can poll after its entry.
    pub polls: bool,
}

impl PtxReport {
    /// The first refusal, if there is any.
    pub fn require_all(&self) -> Result<()> {
        self.kernels
            .values()
            .try_for_each(|kernel| kernel.clone().map(drop))
    }
}

/// Checks every `#[cancellable]` kernel in a module as loading it would, with no GPU: for a build
/// script or a test. It is an error in itself only if the text is not PTX.
///
/// ```no_run
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let report = cancel_host::check_ptx(&std::fs::read_to_string("kernels.ptx")?)?;
/// report.require_all()?;
/// assert!(report.kernels["search"].clone()?.polls);
/// # Ok(())
/// # }
/// ```
pub fn check_ptx(ptx: &str) -> Result<PtxReport> {
    let kernels = entries(ptx)?.into_iter().filter_map(|entry| {
        let accepted = entry.signature?.map(|signature| Accepted {
            polls: signature.polls,
        });
        Some((entry.name, accepted))
    });
    Ok(PtxReport {
        kernels: kernels.collect(),
    })
}
