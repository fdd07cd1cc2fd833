//! `cargo xtask bench`

use anyhow::Result;
use cargo_metadata::TargetKind;

use crate::artifact;
use crate::gpu::{self, Backend};
use crate::workspace::Workspace;

const PACKAGE: &str = "cancel-bench";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    backend: Backend,
    /// Arguments for the benchmark
    #[arg(last = true)]
    args: Vec<String>,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    args.backend.prepare(workspace)?;
    let build = args
        .backend
        .cargo(workspace, &["build", "--release", "--package", PACKAGE])?
        .env("CANCEL_COMMIT", commit(workspace));
    let binary = artifact::build(build, workspace.package(PACKAGE)?, TargetKind::Bin)?;
    // Standard output belongs to the benchmark.
    eprintln!("Built {}", binary.display());
    if gpu::is_present() {
        workspace.command(binary).args(&args.args).run()?;
    } else {
        eprintln!("No GPU found: copy that file to a machine with one, and run it there");
    }
    Ok(())
}

fn commit(workspace: &Workspace) -> String {
    let git = workspace.command("git").args(["rev-parse", "HEAD"]);
    git.ignore_stderr()
        .read()
        .unwrap_or_else(|_| "unknown".into())
}
