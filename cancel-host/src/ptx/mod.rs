//! Reads a module's PTX for what the attribute could not see.

mod body;
mod flow;
mod graph;
mod instruction;
mod parse;
mod report;
mod statements;
#[cfg(test)]
mod tests;

use cancel_device::control::{Launch, SYMBOL_SUFFIX};
use cancel_device::signature::{PROTOCOL, TypeTag, mark};

use self::flow::Flow;
use self::graph::Calls;
use self::instruction::Op;
use self::parse::{Function, Module};
pub use self::report::{Accepted, PtxReport, check_ptx};
use crate::kernel::Signature;
use crate::{Error, Result};

/// A kernel in the PTX.
#[cfg_attr(
    not(any(feature = "driver", test)),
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

pub fn entries(ptx: &str) -> Result<Vec<Entry>> {
    let module = Module::parse(ptx)?;
    let calls = Calls::new(&module);
    let flow = Flow::new(&calls);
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
            signature: name.map(|name| {
                let signature = signature(&calls, at, name)?;
                flow.check(at, name).map(|()| signature)
            }),
        }
    });
    Ok(entries.collect())
}

fn signature(calls: &Calls, kernel: usize, name: &str) -> Result<Signature> {
    let ops = || calls.ops_from(kernel);
    let has_mark = |wanted| ops().any(|op| matches!(op, Op::Mark(mark) if *mark == wanted));
    let declaration = ops().find_map(|op| match op {
        Op::Declare(numbers) => Some(numbers.as_slice()),
        _ => None,
    });
    let Function { params, .. } = &calls.module.functions[kernel];
    let (Some(&[protocol, options, size, a, b, c, d]), Some((&hidden, params))) =
        (declaration, params.split_last())
    else {
        return Err(Error::invalid(format!(
            "kernel `{name}` has lost the comments that describe it: load the PTX as the compiler wrote it"
        )));
    };
    if protocol != PROTOCOL.into() || hidden != size_of::<Launch>() {
        return Err(Error::invalid(format!(
            "kernel `{name}` was built with another version of cancel-device: use the same version as cancel-host"
        )));
    }
    Ok(Signature {
        name: name.into(),
        options: options as u32,
        result: TypeTag {
            size: size as usize,
            name: bytemuck::cast([a, b, c, d].map(u128::to_le_bytes)),
        },
        params: params.iter().copied().filter(|&size| size != 0).collect(),
        polls: has_mark(mark::POLL),
        may_report_progress: has_mark(mark::PROGRESS),
    })
}
