//! NVIDIA's assembler, which the variable `CANCEL_PTXAS` names.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The oldest architecture that the PTX is compiled for.
pub const OLDEST_SM: u32 = 75;

fn ptxas() -> Result<Command> {
    let path =
        std::env::var_os("CANCEL_PTXAS").context("run `cargo xtask test`, or set CANCEL_PTXAS")?;
    Ok(Command::new(path))
}

/// Every architecture that it knows, from the oldest on. Variants such as `sm_90a` are left out: they
/// only add instructions.
pub fn architectures() -> Result<BTreeSet<u32>> {
    let help = String::from_utf8(ptxas()?.arg("--help").output()?.stdout)?;
    let listed = help
        .split('\'')
        .filter_map(|word| word.strip_prefix("sm_")?.parse().ok());
    Ok(listed.filter(|&sm| sm >= OLDEST_SM).collect())
}

/// Gives its report on each function's registers and stack.
pub fn assemble(ptx: &str, sm: u32) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, ptx)?;
    let output = ptxas()?
        .args([
            &format!("--gpu-name=sm_{sm}"),
            "--verbose",
            "--output-file=/dev/null",
        ])
        .arg(file.path())
        .output()?;
    let report = String::from_utf8(output.stderr)?;
    ensure!(
        output.status.success(),
        "ptxas ended with {}:\n{report}",
        output.status
    );
    Ok(report)
}
