//! `cargo xtask ptx`

use std::path::PathBuf;

use anyhow::Result;

use crate::nvptx;
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct Args {
    /// Compile this device crate instead of the workspace's own
    #[arg(long, value_name = "PATH", requires = "output")]
    manifest_path: Option<PathBuf>,
    /// Where that crate's PTX goes
    #[arg(long, value_name = "FILE", requires = "manifest_path")]
    output: Option<PathBuf>,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    if let (Some(manifest), Some(output)) = (&args.manifest_path, &args.output) {
        return nvptx::compile_at(workspace, manifest, output);
    }
    nvptx::update_slow_path(workspace)?;
    nvptx::build_all(workspace)?;
    eprintln!("The PTX is in {}", workspace.ptx_dir().display());
    Ok(())
}
