//! `cargo xtask ptx`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::{MetadataCommand, Package};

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
        return nvptx::compile(workspace, &package_at(manifest)?, output);
    }
    nvptx::build_all(workspace)?;
    eprintln!("The PTX is in {}", workspace.ptx_dir().display());
    Ok(())
}

fn package_at(manifest: &Path) -> Result<Package> {
    let path = manifest
        .canonicalize()
        .with_context(|| format!("cannot find {}", manifest.display()))?;
    let metadata = MetadataCommand::new()
        .manifest_path(&path)
        .no_deps()
        .exec()?;
    let mut packages = metadata.packages.into_iter();
    packages
        .find(|package| package.manifest_path == path)
        .with_context(|| format!("{} has no [package]", manifest.display()))
}
