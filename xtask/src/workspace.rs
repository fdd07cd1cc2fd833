//! Where things are, and how to call Cargo.

use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};
use std::{env, iter};

use anyhow::{Context, Result};
use cargo_metadata::{Metadata, MetadataCommand, Package};
use xshell::{Cmd, Shell};

use crate::tools::Tools;

/// The packages that are published.
pub const LIBRARIES: &[&str] = &[
    "cancel-macros",
    "cancel-device",
    "cancel-ptx",
    "cancel-host",
];

pub struct Workspace {
    pub tools: Tools,
    metadata: Metadata,
    shell: Shell,
}

impl Workspace {
    /// Loads the workspace that holds the current folder.
    pub fn load() -> Result<Self> {
        let metadata = MetadataCommand::new().no_deps().exec()?;
        let tools = match env::var_os("CANCEL_TOOLS_DIR").filter(|dir| !dir.is_empty()) {
            Some(dir) => path::absolute(dir)?,
            None => metadata.target_directory.join("tools").into(),
        };
        Ok(Self {
            tools: Tools::new(tools),
            metadata,
            shell: Shell::new()?,
        })
    }

    pub fn package(&self, name: &str) -> Result<&Package> {
        let mut packages = self.metadata.packages.iter();
        packages
            .find(|package| package.name == name)
            .with_context(|| format!("the workspace has no package `{name}`"))
    }

    pub fn root(&self) -> &Path {
        self.metadata.workspace_root.as_ref()
    }

    pub fn target_dir(&self) -> &Path {
        self.metadata.target_directory.as_ref()
    }

    pub fn ptx_dir(&self) -> PathBuf {
        self.target_dir().join("ptx")
    }

    /// A command that runs in the user's current folder, so that paths in its arguments hold.
    pub fn command(&self, program: impl AsRef<Path>) -> Cmd<'_> {
        // `cargo run` describes xtask's own package in these. Build scripts that watch them would
        // run again at every switch between a plain Cargo call and a nested one.
        let is_ours =
            |key: &str| key.starts_with("CARGO_PKG_") || key.starts_with("CARGO_MANIFEST_");
        env::vars_os()
            .filter(|(key, _)| key.to_str().is_some_and(is_ours))
            .fold(self.shell.cmd(program), |cmd, (key, _)| cmd.env_remove(key))
    }

    /// A call of the Cargo that started xtask.
    pub fn cargo(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Cmd<'_> {
        self.command(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
            .args(args)
            .env("CANCEL_PTX_DIR", self.ptx_dir())
    }

    /// A subcommand of the pinned Cargo, which uses nothing of the user's toolchain.
    pub fn pinned_cargo(&self, subcommand: &str) -> Result<Cmd<'_>> {
        let bin = self.tools.rust_bin()?;
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(iter::once(bin.clone()).chain(env::split_paths(&path)))?;
        // Cargo would prefer the user's `cargo-clippy`, in its home folder, to the pinned one.
        let program = if subcommand == "clippy" {
            "cargo-clippy"
        } else {
            "cargo"
        };
        Ok(self
            .command(bin.join(program))
            .arg(subcommand)
            .env("PATH", path)
            .env("CARGO", bin.join("cargo"))
            .env("RUSTC", bin.join("rustc"))
            .env("RUSTDOC", bin.join("rustdoc"))
            // rustup points these at the user's toolchain.
            .env_remove("LD_LIBRARY_PATH")
            .env_remove("RUSTUP_TOOLCHAIN"))
    }
}

/// Cargo's arguments for these packages.
pub fn select<'a>(packages: &[&'a str]) -> impl Iterator<Item = &'a str> {
    packages.iter().flat_map(|package| ["--package", package])
}
