//! What loading makes of a module, for users with no GPU at hand.

use std::collections::BTreeMap;

use crate::{Options, Result};

/// What loading a module would make of its `#[cancellable]` kernels.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "a refused kernel is no error until `require_all` makes it one"]
#[non_exhaustive]
pub struct PtxReport {
    /// By name. An error is the one that asking the loaded module for that kernel gives.
    pub kernels: BTreeMap<String, Result<Accepted>>,
}

/// A kernel that can be stopped safely.
pub type Accepted = cancel_ptx::Kernel;

impl PtxReport {
    /// The first refusal, if there is any.
    pub fn require_all(&self) -> Result<()> {
        self.kernels
            .values()
            .try_for_each(|kernel| kernel.clone().map(drop))
    }
}

/// Checks every `#[cancellable]` kernel in a module as loading it would, with no GPU: for a build
/// script or a test. It is an error in itself only if the module as a whole is at fault.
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
    let kernels = cancel_ptx::finish(ptx)?.kernels().clone().into_iter();
    Ok(PtxReport {
        kernels: kernels
            .map(|(name, kernel)| (name, kernel.map_err(Into::into)))
            .collect(),
    })
}

/// The module as it would be if these of its kernels had `#[cancellable]`. They may come from any compiler,
/// and are named as the PTX names them. Load the result as you would the module.
pub fn mark_cancellable(
    ptx: &str,
    kernels: impl IntoIterator<Item = (impl AsRef<str>, Options)>,
) -> Result<String> {
    Ok(cancel_ptx::mark_cancellable(ptx, kernels)?)
}

/// The module with its polls, to assemble into a cubin. It is an error if any kernel is refused.
pub fn finish_ptx(ptx: &str) -> Result<String> {
    let finished = cancel_ptx::finish(ptx)?;
    finished.require_all()?;
    Ok(finished.ptx().into())
}
