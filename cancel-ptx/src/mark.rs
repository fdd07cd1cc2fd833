//! Marks kernels that no attribute could, since another compiler made them.

use std::collections::BTreeMap;
use std::fmt::Write;

use cancel_device::control::PROTOCOL;
use cancel_device::control::SYMBOL_SUFFIX;
use cancel_device::options::KernelOptions;
use cancel_device::type_tag::TypeTag;

use crate::ir::MARK_PREFIX;
use crate::output::edited;
use crate::parse::{Module, tokens};
use crate::{Error, hash};

/// The options of `#[cancellable]` that need no source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// A launch can record which of its blocks ran.
    pub report: bool,
    /// A cut block may start over, so a launch can be resumed. It implies `report`, and does no more
    /// beside a `stop`, under which no block is cut.
    pub repeatable: bool,
    /// Where the kernel may be stopped.
    pub stop: StopBetween,
}

/// The pieces of work that a stop leaves whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StopBetween {
    /// Any thread may be cut at a gate.
    #[default]
    Instructions,
    /// `stop = between_blocks`, which implies `report`.
    Blocks,
    /// `stop = between_launches`
    Launches,
}

impl Options {
    fn declared(self) -> KernelOptions {
        let only_if = |is_set: bool, option| {
            if is_set {
                option
            } else {
                KernelOptions::empty()
            }
        };
        only_if(self.report, KernelOptions::REPORT)
            | only_if(self.repeatable, KernelOptions::REPORT)
            | match self.stop {
                StopBetween::Instructions => only_if(self.repeatable, KernelOptions::REPEATABLE),
                StopBetween::Blocks => KernelOptions::BETWEEN_BLOCKS | KernelOptions::REPORT,
                StopBetween::Launches => KernelOptions::BETWEEN_LAUNCHES,
            }
    }
}

/// The names of the module's kernels that are not cancellable, in their order.
pub fn plain_kernels(ptx: &str) -> Result<Vec<String>, Error> {
    Ok(Module::parse(ptx)?
        .plain_kernels()
        .map(String::from)
        .collect())
}

/// The module as it would be if these of its kernels had `#[cancellable]`. They may come from any compiler, and
/// are named as the PTX names them. The other kernels stay as they are.
///
/// ```
/// # let ptx = ".version 8.0 .target sm_75 .address_size 64 .visible .entry spin() { again: bra again; }";
/// let marked = cancel_ptx::mark_cancellable(ptx, [("spin", Default::default())])?;
/// assert!(cancel_ptx::finish(&marked)?.kernels()["spin"].clone()?.polls);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn mark_cancellable(
    ptx: &str,
    kernels: impl IntoIterator<Item = (impl AsRef<str>, Options)>,
) -> Result<String, Error> {
    let module = Module::parse(ptx)?;
    if module
        .reserved_names
        .iter()
        .any(|it| it.starts_with(hash::STEM))
    {
        return Err(Error::AlreadyFinished);
    }
    let chosen = BTreeMap::from_iter(
        kernels
            .into_iter()
            .map(|(name, options)| (name.as_ref().to_string(), options)),
    );
    let mut edits = Vec::new();
    for (name, options) in &chosen {
        let is_free = !name.ends_with(SYMBOL_SUFFIX)
            && module.find(&format!("{name}{SYMBOL_SUFFIX}")).is_none();
        let Some(kernel) = module
            .find(name)
            .filter(|it| it.header.is_kernel && is_free)
        else {
            let known = module.plain_kernels().map(String::from).collect();
            return Err(Error::NoSuchKernel {
                name: name.clone(),
                known,
            });
        };
        let body = kernel.header_end() + 1;
        edits.push((body..body, marks(options.declared())));
    }
    // Declarations and debug information name a kernel too.
    for token in tokens(module.text).filter(|&it| chosen.contains_key(it)) {
        let end = token.as_ptr().addr() - module.text.as_ptr().addr() + token.len();
        let before = module.text[..end - token.len()].trim_end();
        if before.ends_with(".entry") || before.ends_with(".b64") && module.is_in_debug_info(end) {
            edits.push((end..end, SYMBOL_SUFFIX.into()));
        }
    }
    Ok(edited(module.text, edits))
}

/// What the attribute writes for a kernel that has no result.
fn marks(options: KernelOptions) -> String {
    let result = TypeTag::of::<()>();
    let name = (0..16).map(|index| ("result_name", index, result.word(index as usize)));
    let all = [("kernel", PROTOCOL, options.bits()), ("result_size", 0, 0)]
        .into_iter()
        .chain(name);
    all.fold(String::new(), |mut text, (mark, first, second)| {
        let marker = format!("{MARK_PREFIX}{mark}");
        let _ = write!(
            text,
            " {{ .reg .b32 {marker}, unused; add.u32 {marker}, {first}, {second}; mov.u32 unused, 0; }}"
        );
        text
    })
}
