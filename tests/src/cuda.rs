//! The kernels in CUDA C++, compiled by NVRTC.

use anyhow::{Context, Result};
use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};

/// The kernel that is an instance of a template.
pub const COUNT: &str = "_Z5countIyEvPVT_S0_";

/// Their PTX for an architecture such as 90. `CANCEL_CUDA_DIR` names a toolkit, whose NVRTC must be on the
/// loader's path.
pub fn compile(architecture: i32, flags: &[&str]) -> Result<String> {
    let toolkit = std::env::var("CANCEL_CUDA_DIR")
        .context("run `cargo xtask test`, or set CANCEL_CUDA_DIR")?;
    let mut options = Vec::from_iter(flags.iter().map(ToString::to_string));
    options.push(format!("--gpu-architecture=compute_{architecture}"));
    let options = CompileOptions {
        options,
        include_paths: ["include", "include/cccl"]
            .map(|it| format!("{toolkit}/{it}"))
            .into(),
        name: Some("kernels.cu".into()),
        ..CompileOptions::default()
    };
    Ok(compile_ptx_with_opts(include_str!("../cuda/kernels.cu"), options)?.to_src())
}
