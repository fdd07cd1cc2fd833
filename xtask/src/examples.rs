//! Lists and runs the example programs.

use anyhow::{Context, Result};

use crate::gpu::{self, Backend};
use crate::workspace::Workspace;

const PACKAGE: &str = "cancel-examples";

#[derive(Clone, Copy)]
pub enum Executor<'a> {
    Gpu(&'a Backend),
    Cpu,
}

pub fn names(workspace: &Workspace) -> Result<Vec<&str>> {
    let targets = workspace.package(PACKAGE)?.targets.iter();
    let binaries = targets.filter(|target| target.is_bin());
    Ok(binaries.map(|target| target.name.as_str()).collect())
}

pub fn run(
    workspace: &Workspace,
    executor: Executor,
    names: &[&str],
    args: &[String],
) -> Result<()> {
    let cargo = |subcommand| {
        let args = [subcommand, "--release", "--package", PACKAGE];
        match executor {
            Executor::Gpu(backend) => backend.cargo(workspace, &args),
            Executor::Cpu => Ok(workspace.cargo(args)),
        }
    };
    let place = match executor {
        Executor::Gpu(_) => "the GPU",
        Executor::Cpu => "the CPU executor",
    };
    let binaries = names.iter().flat_map(|name| ["--bin", name]);
    cargo("build")?.args(binaries).run()?;
    for name in names {
        eprintln!("\n== {name}, on {place} ==");
        let mut run = cargo("run")?;
        if matches!(executor, Executor::Gpu(_)) && *name == "autotune" {
            run = run.env(
                "LD_LIBRARY_PATH",
                gpu::loader_path([workspace.tools.nvrtc()?.join("lib")])?,
            );
        }
        let example = run
            .args(["--quiet", "--bin", name, "--"])
            .args(args)
            .quiet();
        example
            .run()
            .with_context(|| format!("example `{name}` failed"))?;
    }
    Ok(())
}
