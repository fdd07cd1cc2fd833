//! Type-checks cancel-host for the systems on which no test runs.

use anyhow::Result;

use crate::workspace::Workspace;

const TARGETS: [&str; 2] = ["x86_64-pc-windows-msvc", "aarch64-unknown-linux-gnu"];

pub fn check(workspace: &Workspace) -> Result<()> {
    let stub = workspace.tools.driver_stub()?;
    for features in ["", "cudarc", "cust"] {
        workspace
            .pinned_cargo("check")?
            .args(["--package=cancel-host", "-Zbuild-std"])
            .arg(format!("--features={features}"))
            .args(TARGETS.map(|target| format!("--target={target}")))
            .env("RUSTC_BOOTSTRAP", "1")
            .env("CARGO_TARGET_DIR", workspace.target_dir().join("cross"))
            // cust's build script wants a driver, though nothing is linked.
            .env("CUDA_LIBRARY_PATH", &stub.link_root)
            .run()?;
    }
    Ok(())
}
