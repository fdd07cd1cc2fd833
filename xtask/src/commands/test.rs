//! `cargo xtask test`

use std::{env, iter};

use anyhow::Result;

use crate::examples::{self, Executor};
use crate::gpu::{self, Backend};
use crate::workspace::Workspace;
use crate::{nvptx, outside};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    backend: Backend,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    nvptx::build_all(workspace)?;
    workspace
        .cargo(["test", "--workspace", "--no-fail-fast"])
        .env("CANCEL_PTXAS", workspace.tools.ptxas()?)
        .run()?;
    workspace
        .cargo([
            "test",
            "--package=cancel-host",
            "--features=cudarc",
            "--lib",
        ])
        .run()?;
    // The manual's snippets for cust and cudarc are only type-checked, and need no GPU.
    workspace
        .cargo(["test", "--package=cancel-docs", "--features=gpu"])
        .env(
            "CUDA_LIBRARY_PATH",
            workspace.tools.driver_stub()?.link_root,
        )
        .run()?;
    examples::run(workspace, Executor::Cpu, &examples::names(workspace)?, &[])?;
    outside::check(workspace)?;
    gpu_tests(workspace, &args.backend)
}

/// Every test that needs a GPU is marked `#[ignore]`.
fn gpu_tests(workspace: &Workspace, backend: &Backend) -> Result<()> {
    let tests = backend
        .cargo(workspace, &["test", "--package", "cancel-tests"])?
        .env("CANCEL_PTXAS", workspace.tools.ptxas()?);
    if gpu::is_present() {
        tests.args(["--", "--ignored", "--test-threads=1"]).run()?;
    } else {
        // The test binaries link the driver, and cannot start without one.
        let stub = workspace.tools.driver_stub()?.load_dir;
        let inherited = env::var_os("LD_LIBRARY_PATH");
        let path = iter::once(stub).chain(inherited.iter().flat_map(env::split_paths));
        tests.env("LD_LIBRARY_PATH", env::join_paths(path)?).run()?;
        eprintln!("No GPU found: the GPU tests were built, and not run");
    }
    Ok(())
}
