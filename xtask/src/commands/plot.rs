//! `cargo xtask plot`. The work is in a crate of its own, so that the other commands need not build it.

use std::path::PathBuf;

use anyhow::Result;

use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct Args {
    /// The benchmark's JSON. The plots and the table go beside it [default: docs/benchmark.json]
    results: Option<PathBuf>,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    let default = workspace.root().join("docs/benchmark.json");
    let results = std::path::absolute(args.results.as_ref().unwrap_or(&default))?;
    let plot = workspace.cargo(["run", "--package=cancel-plot", "--"]);
    Ok(plot.arg(results).run()?)
}
