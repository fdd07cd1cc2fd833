//! What only a GPU has: a driver, contexts, modules, and the libraries over them.

mod contexts;
mod doorbell;
mod meddling;
mod modules;
mod resources;
mod signals;
mod through_cudarc;

use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use cancel_device::options::KernelOptions;
use cust::device::DeviceAttribute::{ComputeCapabilityMajor, ComputeCapabilityMinor};
use rig::Kernels;

/// A plain kernel that multiplies the global `host_total` by the constant `host_factor`.
const SCALE: &str = "
.visible .global .align 4 .u32 host_total;
.visible .const .align 4 .u32 host_factor;
.visible .entry host_scale()
{
    .reg .u32 %r<3>;
    ld.global.u32 %r1, [host_total];
    ld.const.u32 %r2, [host_factor];
    mul.lo.u32 %r1, %r1, %r2;
    st.global.u32 [host_total], %r1;
    ret;
}
";

/// A module with one cancellable kernel, written by hand. It has the registers `%r0` and so on.
fn module_of(variables: &str, head: &str, options: KernelOptions, body: &str) -> String {
    let template = include_str!("../../../../cancel-ptx/src/tests/kernel.ptx");
    let parts = [
        ("VARIABLES", variables),
        ("HEAD", head),
        ("OPTIONS", &options.bits().to_string()),
        ("BODY", body),
    ];
    parts
        .iter()
        .fold(template.into(), |text: String, (name, part)| {
            text.replace(name, part)
        })
}

/// Its kernel `endless` has no parameters.
pub fn small_module() -> String {
    module_of(
        "",
        "endless__cancellable()",
        KernelOptions::empty(),
        "again: bra again;",
    )
}

fn ptx_with_globals() -> Result<String> {
    Ok(format!("{}{SCALE}", rig::ptx(Kernels::Tests)?))
}

/// [`ptx_with_globals`], finished and assembled.
fn cubin() -> Result<&'static [u8]> {
    static CUBIN: OnceLock<Vec<u8>> = OnceLock::new();
    if let Some(cubin) = CUBIN.get() {
        return Ok(cubin);
    }
    let cubin = assemble(&cancel_host::finish_ptx(&ptx_with_globals()?)?)?;
    Ok(CUBIN.get_or_init(|| cubin))
}

/// Assembles for the first GPU, with the ptxas that `CANCEL_PTXAS` names.
fn assemble(ptx: &str) -> Result<Vec<u8>> {
    let ptxas = std::env::var_os("CANCEL_PTXAS").context("set CANCEL_PTXAS to a ptxas")?;
    let gpu = cust::device::Device::get_device(0)?;
    let (major, minor) = (
        gpu.get_attribute(ComputeCapabilityMajor)?,
        gpu.get_attribute(ComputeCapabilityMinor)?,
    );
    let folder = tempfile::tempdir()?;
    let [source, cubin] = ["tests.ptx", "tests.cubin"].map(|name| folder.path().join(name));
    std::fs::write(&source, ptx)?;
    let status = Command::new(ptxas)
        .arg(format!("-arch=sm_{major}{minor}"))
        .arg("--split-compile=0")
        .arg(source)
        .arg("-o")
        .arg(&cubin)
        .status()?;
    ensure!(status.success(), "ptxas ended with {status}");
    Ok(std::fs::read(cubin)?)
}
