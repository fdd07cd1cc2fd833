//! Compiles device crates with rustc's own NVPTX target.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{MetadataCommand, Package, TargetKind};
use xshell::Cmd;

use crate::artifact;
use crate::workspace::Workspace;

/// The oldest architecture that the PTX runs on.
const OLDEST_SM: u32 = 75;
/// PTX ISA 7.0, which has all of sm_75's `mma` shapes.
const PTX_ISA: &str = "ptx70";

pub struct DeviceCrate {
    pub package: &'static str,
    file: &'static str,
}

const EXAMPLES: DeviceCrate = DeviceCrate {
    package: "example-kernels",
    file: "examples.ptx",
};
const TESTS: DeviceCrate = DeviceCrate {
    package: "test-kernels",
    file: "tests.ptx",
};
const BENCH: DeviceCrate = DeviceCrate {
    package: "bench-kernels",
    file: "bench.ptx",
};
pub const ALL: [DeviceCrate; 3] = [EXAMPLES, TESTS, BENCH];

impl DeviceCrate {
    pub fn ptx(&self, workspace: &Workspace) -> PathBuf {
        workspace.ptx_dir().join(self.file)
    }

    pub fn build(&self, workspace: &Workspace) -> Result<()> {
        compile(
            workspace,
            workspace.package(self.package)?,
            &self.ptx(workspace),
        )
    }
}

pub fn build_all(workspace: &Workspace) -> Result<()> {
    ALL.iter().try_for_each(|device| device.build(workspace))
}

/// Compiles a package of any workspace.
pub fn compile_at(workspace: &Workspace, manifest: &Path, output: &Path) -> Result<()> {
    compile(workspace, &package_at(manifest)?, output)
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

/// Compiles a package to one self-contained PTX file.
fn compile(workspace: &Workspace, package: &Package, output: &Path) -> Result<()> {
    eprintln!("Compiling {} to PTX", package.name);
    let build = cargo(workspace, "rustc")?
        .args(["--manifest-path", package.manifest_path.as_str()])
        // Cargo skips LTO for a library that is an rlib too.
        .args(["--lib", "--crate-type=cdylib"]);
    let ptx = fs::read(artifact::build(build, package, TargetKind::CDyLib)?)?;
    write_if_changed(output, &ptx).with_context(|| format!("cannot write {}", output.display()))
}

/// A subcommand of the pinned Cargo, set up for the GPU target.
pub fn cargo<'a>(workspace: &'a Workspace, subcommand: &str) -> Result<Cmd<'a>> {
    let rustflags = [
        format!("-Ctarget-cpu=sm_{OLDEST_SM}"),
        // The linker writes the PTX. Given to rustc, this flag raises a warning in every crate.
        format!("-Clink-arg=--target-feature=+{PTX_ISA}"),
    ];
    Ok(workspace
        .pinned_cargo(subcommand)?
        .args([
            "--release",
            "--target=nvptx64-nvidia-cuda",
            "-Zbuild-std=core",
        ])
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_TARGET_DIR", workspace.target_dir().join("nvptx"))
        .env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"))
        .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "3")
        .env("CARGO_PROFILE_RELEASE_LTO", "fat")
        .env("CARGO_PROFILE_RELEASE_STRIP", "true")
        .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1"))
}

/// Leaves an unchanged file alone, so that the crates that embed it are not rebuilt.
fn write_if_changed(path: &Path, contents: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == contents) {
        return Ok(());
    }
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    Ok(fs::write(path, contents)?)
}

/// Where `cancel-ptx` keeps the slow path, from the workspace's root.
const SLOW_PATH: &str = "cancel-ptx/src/slow_path.ptx";

/// What that file should hold: cancel-device's slow path, compiled, without the compiler's comments.
fn slow_path(workspace: &Workspace) -> Result<String> {
    let compiled = workspace.ptx_dir().join("slow_path.ptx");
    compile(workspace, workspace.package("slow-path")?, &compiled)?;
    let mut text = String::from("// Generated from cancel-ptx/slow-path by `cargo xtask ptx`.\n");
    // The one function that is not exported has a hash in its name.
    let compiled = fs::read_to_string(compiled)?;
    let mut words = compiled.split([' ', '(', '\n']);
    let relay = words.find(|word| word.contains("ask_out_of_line"));
    let relay = relay.context("the slow path has no relay")?;
    for line in compiled.replace(relay, "__cancel_relay").lines() {
        let code = line.split("//").next().unwrap_or_default().trim_end();
        if !code.is_empty() {
            text.extend([code, "\n"]);
        }
    }
    Ok(text)
}

pub fn update_slow_path(workspace: &Workspace) -> Result<()> {
    write_if_changed(
        &workspace.root().join(SLOW_PATH),
        slow_path(workspace)?.as_bytes(),
    )
}

pub fn check_slow_path(workspace: &Workspace) -> Result<()> {
    ensure!(
        fs::read_to_string(workspace.root().join(SLOW_PATH))? == slow_path(workspace)?,
        "{SLOW_PATH} is out of date: run `cargo xtask ptx`"
    );
    Ok(())
}
