//! Asks NVIDIA's assembler what a module's kernels take of a GPU.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::Command;

use object::{Object, ObjectSection};

/// What a kernel takes once it is assembled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// 32-bit registers, for each thread.
    pub registers: u32,
    /// The bytes of its stack frame, spills included.
    pub stack_bytes: u64,
    /// The bytes of its machine code, with the functions that it calls.
    pub code_bytes: u64,
}

/// Runs `ptxas` on the module for an architecture such as `sm_90`, and gives each kernel's usage by its symbol.
pub fn measure(ptx: &str, ptxas: &Path, architecture: &str) -> io::Result<BTreeMap<String, Usage>> {
    let folder = tempfile::tempdir()?;
    let [input, cubin] = ["module.ptx", "module.cubin"].map(|name| folder.path().join(name));
    std::fs::write(
        &input,
        ptx.trim_start_matches('\u{feff}').trim_end_matches('\0'),
    )?;
    let mut command = Command::new(ptxas);
    command.args([
        "--verbose",
        &format!("--gpu-name={architecture}"),
        "--output-file",
    ]);
    let output = command.args([&cubin, &input]).output().map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot run {}: {error}", ptxas.display()),
        )
    })?;
    let log = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        return Err(io::Error::other(format!(
            "ptxas ended with {}:\n{log}",
            output.status
        )));
    }
    let cubin = std::fs::read(cubin)?;
    let cubin = object::File::parse(&*cubin).map_err(io::Error::other)?;
    let usage = |part: &str| {
        let symbol = part.split_once('\'')?.0;
        let own = part
            .split_once(&format!("Function properties for {symbol}"))?
            .1;
        let usage = Usage {
            registers: number_before(own, " registers")?.try_into().ok()?,
            stack_bytes: number_before(own, " bytes stack frame")?,
            code_bytes: cubin.section_by_name(&format!(".text.{symbol}"))?.size(),
        };
        Some((symbol.to_string(), usage))
    };
    let all = log.split("Compiling entry function '").skip(1).map(usage);
    all.collect::<Option<_>>()
        .ok_or_else(|| io::Error::other(format!("cannot read what ptxas wrote:\n{log}")))
}

fn number_before(text: &str, unit: &str) -> Option<u64> {
    text.split_once(unit)?
        .0
        .rsplit(char::is_whitespace)
        .next()?
        .parse()
        .ok()
}
