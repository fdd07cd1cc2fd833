//! Finds a build's output by asking Cargo.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::{Message, Package, TargetKind};
use xshell::Cmd;

/// Runs a Cargo build, and returns the main output of the package's target of the given kind.
pub fn build(cargo: Cmd<'_>, package: &Package, kind: TargetKind) -> Result<PathBuf> {
    let shown = cargo.to_string();
    let output = Command::from(cargo.arg("--message-format=json-render-diagnostics"))
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot start `{shown}`"))?;
    ensure!(output.status.success(), "`{shown}` failed");
    for message in Message::parse_stream(output.stdout.as_slice()) {
        if let Message::CompilerArtifact(artifact) = message?
            && artifact.manifest_path == package.manifest_path
            && artifact.target.kind.contains(&kind)
            && let Some(file) = artifact.filenames.first()
        {
            return Ok(file.into());
        }
    }
    bail!("`{shown}` built no {kind}")
}
