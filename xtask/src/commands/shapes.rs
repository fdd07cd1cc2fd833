//! `cargo xtask shapes`

use anyhow::Result;

use crate::nvptx;
use crate::workspace::Workspace;

pub fn run(workspace: &Workspace) -> Result<()> {
    nvptx::BENCH.build(workspace)?;
    workspace
        .cargo(["test", "--package=cancel-tests", "--test=shapes"])
        .env("CANCEL_PTXAS", workspace.tools.ptxas()?)
        .run()?;
    Ok(())
}
