//! `cargo xtask lint`

use anyhow::Result;

use crate::workspace::{LIBRARIES, Workspace, select};
use crate::{cross, nvptx};

const DENY_WARNINGS: [&str; 2] = ["--", "-Dwarnings"];
const PROGRAMS: &[&str] = &["cancel-examples", "cancel-tests", "cancel-bench"];
const HOST: &[&str] = &["cancel-host"];

pub fn run(workspace: &Workspace) -> Result<()> {
    workspace.cargo(["fmt", "--all", "--check"]).run()?;
    nvptx::check_slow_path(workspace)?;
    // Feature `gpu` embeds the PTX.
    nvptx::build_all(workspace)?;
    let stub = workspace.tools.driver_stub()?;
    let cargo = |args: &[&str]| {
        workspace
            .cargo(args)
            .env("CUDA_LIBRARY_PATH", &stub.link_root)
    };
    let devices = &nvptx::ALL.map(|device| device.package);

    cargo(&["clippy", "--all-targets", "--workspace"])
        .args(DENY_WARNINGS)
        .run()?;
    // Feature `nvvm` is missing because it does not build from released crates.
    for (packages, features) in [
        (PROGRAMS, "gpu"),
        (HOST, "cust"),
        (HOST, "cudarc"),
        (HOST, "cust,cudarc"),
        (devices, "cuda-std"),
    ] {
        cargo(&["clippy", "--all-targets", "--features", features])
            .args(select(packages))
            .args(DENY_WARNINGS)
            .run()?;
    }

    // cudarc picks its bindings by the toolkit that it finds, and ours must not depend on that.
    cargo(&["check", "--package=cancel-host", "--features=cust,cudarc"])
        .env("CUDARC_CUDA_VERSION", "11080")
        .run()?;

    nvptx::cargo(workspace, "clippy")?
        .args(select(devices).chain(select(&["slow-path"])))
        .args(DENY_WARNINGS)
        .run()?;

    cargo(&[
        "doc",
        "--no-deps",
        "--features=cancel-host/cust,cancel-host/cudarc",
    ])
    .args(select(LIBRARIES))
    .env("RUSTDOCFLAGS", "-Dwarnings")
    .run()?;
    cross::check(workspace)
}
