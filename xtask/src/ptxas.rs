//! Checks PTX with NVIDIA's assembler.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::nvptx::OLDEST_SM;
use crate::workspace::Workspace;

/// Every architecture that ptxas knows, from the oldest supported one on.
pub fn architectures(workspace: &Workspace) -> Result<Vec<u32>> {
    let help = workspace
        .command(workspace.tools.ptxas()?)
        .arg("--help")
        .read()?;
    let found = listed_in(&help);
    ensure!(
        found.contains(&OLDEST_SM),
        "`ptxas --help` does not list sm_{OLDEST_SM}"
    );
    Ok(found)
}

pub fn assemble(workspace: &Workspace, ptx: &Path, architectures: &[u32]) -> Result<()> {
    let ptxas = workspace.tools.ptxas()?;
    for sm in architectures {
        eprintln!("Assembling {} for sm_{sm}", ptx.display());
        workspace
            .command(&ptxas)
            .arg(format!("--gpu-name=sm_{sm}"))
            .arg("--output-file=/dev/null")
            .arg(ptx)
            .quiet()
            .run()?;
    }
    Ok(())
}

/// Variants such as `sm_90a` are left out: they only add instructions to the plain architecture.
fn listed_in(help: &str) -> Vec<u32> {
    let listed: BTreeSet<u32> = help
        .split('\'')
        .filter_map(|word| word.strip_prefix("sm_")?.parse().ok())
        .collect();
    listed.range(OLDEST_SM..).copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_supported_architectures_are_listed_once_in_order() {
        let help = "'compute_80','sm_100',\n 'sm_100a','sm_70','sm_75','sm_90'. Default: 'sm_75'.";
        assert_eq!(listed_in(help), [75, 90, 100]);
    }
}
