//! NVIDIA's assembler, which the variable `CANCEL_PTXAS` names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use cancel_ptx::Usage;

/// The oldest architecture that the PTX is compiled for.
pub const OLDEST_SM: u32 = 75;

fn ptxas() -> Result<PathBuf> {
    let path =
        std::env::var_os("CANCEL_PTXAS").context("run `cargo xtask test`, or set CANCEL_PTXAS")?;
    Ok(path.into())
}

/// Every architecture that it knows, from the oldest on. Variants such as `sm_90a` are left out: they
/// only add instructions.
pub fn architectures() -> Result<BTreeSet<u32>> {
    let help = String::from_utf8(Command::new(ptxas()?).arg("--help").output()?.stdout)?;
    let listed = help
        .split('\'')
        .filter_map(|word| word.strip_prefix("sm_")?.parse().ok());
    Ok(listed.filter(|&sm| sm >= OLDEST_SM).collect())
}

/// Assembles the module, and tells what each kernel takes.
pub fn measure(ptx: &str, sm: u32) -> Result<BTreeMap<String, Usage>> {
    Ok(cancel_ptx::measure(ptx, &ptxas()?, &format!("sm_{sm}"))?)
}
