//! Reads a module's PTX for what the attribute could not see.

mod flow;
mod parse;
mod statements;

use cancel_device::control::{Launch, SYMBOL_SUFFIX};
use cancel_device::signature::{PROTOCOL, TypeTag, mark};

use self::parse::{Function, Module, Op};
use crate::kernel::Signature;
use crate::{Error, Result};

/// A kernel in the PTX.
#[cfg_attr(
    not(feature = "driver"),
    expect(dead_code, reason = "only a driver loads it")
)]
pub struct Entry {
    /// Its name in the source.
    pub name: String,
    pub symbol: String,
    /// The lines of its definition.
    pub lines: std::ops::Range<usize>,
    /// `None` if it is a plain kernel.
    pub signature: Option<Result<Signature>>,
}

/// Checks every `#[cancellable]` kernel in a module as loading it would, with no GPU: for a build
/// script or a test. Returns the name of each, and whether it can poll after its entry.
pub fn check_ptx(ptx: &str) -> Result<Vec<(String, bool)>> {
    let cancellable = entries(ptx)?
        .into_iter()
        .filter_map(|entry| Some((entry.name, entry.signature?)));
    cancellable
        .map(|(name, signature)| Ok((name, signature?.polls)))
        .collect()
}

pub fn entries(ptx: &str) -> Result<Vec<Entry>> {
    let module = Module::parse(ptx)?;
    let kernels = module
        .functions
        .iter()
        .enumerate()
        .filter(|(_, function)| function.is_kernel);
    let entries = kernels.map(|(at, kernel)| {
        let name = kernel.name.strip_suffix(SYMBOL_SUFFIX);
        Entry {
            name: name.unwrap_or(&kernel.name).into(),
            symbol: kernel.name.clone(),
            lines: kernel.lines.clone(),
            signature: name.map(|name| signature(&module, at, name)),
        }
    });
    Ok(entries.collect())
}

fn signature(module: &Module, kernel: usize, name: &str) -> Result<Signature> {
    let reachable = module.reachable_from(kernel);
    let ops = || {
        reachable
            .iter()
            .flat_map(|&at| &module.functions[at].nodes)
            .map(|node| &node.op)
    };
    let has_mark = |wanted| ops().any(|op| matches!(op, Op::Mark(mark) if *mark == wanted));
    let declaration = ops().find_map(|op| match op {
        Op::Declare(numbers) => Some(numbers.as_slice()),
        _ => None,
    });
    let Function { params, .. } = &module.functions[kernel];
    let (Some(&[protocol, options, size, a, b, c, d]), Some((&hidden, params))) =
        (declaration, params.split_last())
    else {
        return Err(Error::Invalid(format!(
            "kernel `{name}` has lost the comments that describe it: load the PTX as the compiler wrote it"
        )));
    };
    if protocol != PROTOCOL.into() || hidden != size_of::<Launch>() {
        return Err(Error::Invalid(format!(
            "kernel `{name}` was built with another version of cancel-device: use the same version as cancel-host"
        )));
    }
    flow::check(module, kernel, name)?;
    Ok(Signature {
        name: name.into(),
        options: options as u32,
        result: TypeTag {
            size: size as usize,
            name: bytemuck::cast([a, b, c, d].map(u128::to_le_bytes)),
        },
        params: params.to_vec(),
        polls: has_mark(mark::POLL),
        may_report_progress: has_mark(mark::PROGRESS),
    })
}
