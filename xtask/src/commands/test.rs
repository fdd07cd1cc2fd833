//! `cargo xtask test`

use std::path::PathBuf;

use anyhow::Result;
use xshell::Cmd;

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
    let tests = workspace.cargo(["test", "--workspace", "--no-fail-fast"]);
    with_cuda_tools(workspace, tests, None)?.run()?;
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
    let tests = backend.cargo(workspace, &["test", "--package", "cancel-tests"])?;
    if gpu::is_present() {
        with_cuda_tools(workspace, tests, None)?
            .args(["--", "--ignored", "--test-threads=1"])
            .run()?;
    } else {
        // The test binaries link the driver, and cannot start without one.
        with_cuda_tools(
            workspace,
            tests,
            Some(workspace.tools.driver_stub()?.load_dir),
        )?
        .run()?;
        eprintln!("No GPU found: the GPU tests were built, and not run");
    }
    Ok(())
}

/// Lets the tests find ptxas and NVRTC, and perhaps a folder with a driver.
fn with_cuda_tools<'a>(
    workspace: &Workspace,
    tests: Cmd<'a>,
    driver: Option<PathBuf>,
) -> Result<Cmd<'a>> {
    let toolkit = workspace.tools.nvrtc()?;
    Ok(tests
        .env("CANCEL_PTXAS", workspace.tools.ptxas()?)
        .env(
            "LD_LIBRARY_PATH",
            gpu::loader_path(driver.into_iter().chain([toolkit.join("lib")]))?,
        )
        .env("CANCEL_CUDA_DIR", toolkit))
}
