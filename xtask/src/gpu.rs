//! Finds the GPU, and sets Cargo up to build for it.

use std::env;
use std::ffi::{OsString, c_int, c_uint};
use std::path::PathBuf;

use anyhow::Result;
use libloading::Library;
use xshell::Cmd;

use crate::nvptx;
use crate::workspace::Workspace;

/// Which compiler makes the PTX that runs on the GPU.
#[derive(clap::Args)]
pub struct Backend {
    /// Compile the kernels with rustc_codegen_nvvm, through your own Rust-CUDA set-up
    #[arg(long)]
    nvvm: bool,
}

impl Backend {
    /// Builds the PTX, unless a build script will. `rig` embeds that of every device crate.
    pub fn prepare(&self, workspace: &Workspace) -> Result<()> {
        if self.nvvm {
            Ok(())
        } else {
            nvptx::build_all(workspace)
        }
    }

    /// A Cargo call that builds a host program for the GPU.
    pub fn cargo<'a>(&self, workspace: &'a Workspace, args: &[&str]) -> Result<Cmd<'a>> {
        let cargo = workspace.cargo(args);
        Ok(if self.nvvm {
            // A Rust-CUDA set-up has its own CUDA toolkit to link against.
            cargo.arg("--features=gpu,nvvm")
        } else {
            let stub = workspace.tools.driver_stub()?;
            cargo
                .arg("--features=gpu")
                .env("CUDA_LIBRARY_PATH", stub.link_root)
        })
    }
}

/// A value for `LD_LIBRARY_PATH` that has these folders before the user's own.
pub fn loader_path(folders: impl IntoIterator<Item = PathBuf>) -> Result<OsString> {
    let inherited = env::var_os("LD_LIBRARY_PATH");
    Ok(env::join_paths(
        folders
            .into_iter()
            .chain(inherited.iter().flat_map(env::split_paths)),
    )?)
}

/// Whether the CUDA driver loads, starts and has a device.
pub fn is_present() -> bool {
    device_count().is_some_and(|count| count > 0)
}

fn device_count() -> Option<c_int> {
    type Init = unsafe extern "C" fn(flags: c_uint) -> c_int;
    type GetCount = unsafe extern "C" fn(count: &mut c_int) -> c_int;

    // SAFETY: the driver's initialisers have no preconditions.
    let driver = unsafe { Library::new("libcuda.so.1") }.ok()?;
    // A started driver has threads of its own, so it stays loaded.
    let driver = Box::leak(Box::new(driver));
    let mut count = 0;
    // SAFETY: the types are those of cuda.h, and `cuInit` comes first.
    let started = unsafe {
        driver.get::<Init>("cuInit").ok()?(0) == 0
            && driver.get::<GetCount>("cuDeviceGetCount").ok()?(&mut count) == 0
    };
    started.then_some(count)
}
