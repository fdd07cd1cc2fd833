//! Builds and runs `tests/outside` as a user would: away from the checkout, with each source of
//! the crates. Its host side is built by the oldest supported Rust.

mod sources;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, TempDir};

use self::sources::cache;
use crate::nvptx;
use crate::workspace::{LIBRARIES, Workspace, select};

const FILES: [&str; 4] = [
    "Cargo.toml",
    "src/main.rs",
    "kernels/Cargo.toml",
    "kernels/src/lib.rs",
];

pub fn check(workspace: &Workspace) -> Result<()> {
    eprintln!("\n== A project outside the checkout, from the packaged crates ==");
    let project = Project::new(workspace)?;
    project.use_packages()?;
    project.run()?;
    project.build_adapters_without_cuda()?;

    eprintln!("\n== A project outside the checkout, from a git URL ==");
    let project = Project::new(workspace)?;
    project.use_git()?;
    project.run()
}

/// A copy of `tests/outside` in a temporary folder.
struct Project<'a> {
    workspace: &'a Workspace,
    dir: TempDir,
}

impl<'a> Project<'a> {
    fn new(workspace: &'a Workspace) -> Result<Self> {
        let shell = Shell::new()?;
        let dir = shell.create_temp_dir()?;
        let copy = |from: &Path, file| {
            shell.write_file(dir.path().join(file), shell.read_file(from.join(file))?)
        };
        for file in FILES {
            copy(&workspace.root().join("tests/outside"), file)?;
        }
        // A new release of a dependency must not change the verdict on a commit.
        copy(workspace.root(), "Cargo.lock")?;
        Ok(Self { workspace, dir })
    }

    fn manifest(&self) -> PathBuf {
        self.dir.path().join("Cargo.toml")
    }

    /// The dependencies stay as they are, and the unpacked crates stand in for crates.io.
    fn use_packages(&self) -> Result<()> {
        let vendor = self.dir.path().join("vendor");
        let mut manifest = fs::read_to_string(self.manifest())? + "\n[patch.crates-io]\n";
        for (name, folder) in sources::unpack_packages(self.workspace, &vendor)? {
            manifest += &format!("{name} = {{ path = \"vendor/{folder}\" }}\n");
        }
        Ok(fs::write(self.manifest(), manifest)?)
    }

    fn use_git(&self) -> Result<()> {
        let url = sources::commit_working_tree(self.workspace)?;
        let mut manifest = fs::read_to_string(self.manifest())?;
        for name in ["cancel-device", "cancel-host"] {
            let version = &self.workspace.package(name)?.version;
            let released = format!("{name} = \"{version}\"");
            ensure!(
                manifest.contains(&released),
                "tests/outside/Cargo.toml lacks `{released}`"
            );
            manifest = manifest.replace(&released, &format!("{name} = {{ git = {url:?} }}"));
        }
        Ok(fs::write(self.manifest(), manifest)?)
    }

    fn cargo(&self, subcommand: &str) -> Result<Cmd<'a>> {
        Ok(self
            .workspace
            .pinned_cargo(subcommand)?
            .arg("--manifest-path")
            .arg(self.manifest())
            .env("CARGO_TARGET_DIR", cache(self.workspace)))
    }

    fn run(&self) -> Result<()> {
        let [kernels, ptx, finished] = ["kernels/Cargo.toml", "kernels.ptx", "finished.ptx"]
            .map(|file| self.dir.path().join(file));
        nvptx::compile_at(self.workspace, &kernels, &ptx)?;
        self.cargo("run")?.arg("--").args([&ptx, &finished]).run()?;
        let ptxas = self.workspace.command(self.workspace.tools.ptxas()?);
        Ok(ptxas
            .args(["--gpu-name=sm_90", "--output-file=/dev/null"])
            .arg(finished)
            .run()?)
    }

    /// With all features, in the environment of docs.rs.
    fn build_adapters_without_cuda(&self) -> Result<()> {
        for (subcommand, args) in [("check", None), ("doc", Some("--no-deps"))] {
            self.cargo(subcommand)?
                .args(args)
                .args(select(&["outside"]).chain(select(LIBRARIES)))
                .arg("--features=cancel-host/cust,cancel-host/cudarc")
                .env("DOCS_RS", "1")
                .env_remove("CUDA_LIBRARY_PATH")
                .run()?;
        }
        Ok(())
    }
}
