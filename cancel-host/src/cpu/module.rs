//! The kernels that are linked into the program.

use std::sync::Arc;

use cancel_device::control::Launch;
use cancel_device::sys::registry::{self, Entry, inventory};

use super::device::POOL;
use super::stream::{Command, Handle};
use crate::args::{Args, ByValue};
use crate::attribute::Attribute;
use crate::backend::{self, Compiled, Footprint, Queue, downcast};
use crate::doorbell::Table;
use crate::kernel::{Loaded, Signature};
use crate::packed::Packed;
use crate::size::LaunchSize;
use crate::{Arg, Error, Kernel, Result};

/// All `#[cancellable]` kernels in this program. A crate of kernels is linked only if something of
/// it is named: `use my_kernels as _;` is enough.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Module;

/// The function type of the executor's [`Kernel`]s.
#[derive(Clone, Copy)]
pub struct Function(&'static Entry);

impl Module {
    /// The program's kernels.
    pub fn new() -> Self {
        Self
    }

    /// The kernel of this name. If several have it, add the end of its module path: `sums::reduce`.
    pub fn kernel(&self, name: &str) -> Result<Kernel<Function>> {
        let path = |entry: &Entry| format!("{}::{}", entry.module, entry.name);
        let wanted = format!("::{name}");
        let all = || inventory::iter::<Entry>.into_iter();
        let found: Vec<_> = all()
            .filter(|entry| format!("::{}", path(entry)).ends_with(&wanted))
            .collect();
        let entry = match found[..] {
            [entry] => entry,
            [] => {
                let mut known: Vec<_> = all().map(|entry| entry.name.to_owned()).collect();
                known.sort();
                return Err(Error::NoSuchKernel {
                    name: name.into(),
                    known,
                });
            }
            _ => {
                let paths: Vec<_> = found.into_iter().map(path).collect();
                return Err(Error::invalid(format!(
                    "several kernels are called `{name}`: use one of {paths:?}"
                )));
            }
        };
        let signature = Signature {
            name: entry.name.into(),
            options: entry.options,
            result: (entry.result)(),
            params: entry
                .params
                .iter()
                .copied()
                .filter(|&size| size != 0)
                .collect(),
            polls: entry.polls,
            may_report_progress: true,
            may_have_verdict: true,
            is_for_sweep: false,
        };
        let native = Function(entry);
        let loaded = Loaded {
            signature,
            function: Box::new(native),
            pool: POOL.clone()?,
        };
        Ok(Kernel {
            loaded: Arc::new(loaded),
            native,
        })
    }
}

impl backend::Function for Function {
    fn copy_for(&self, _: u64, _: u32, _: u32) -> Result<(&dyn Compiled, u32)> {
        Ok((self, super::Settings::default().resident_blocks))
    }
}

impl Compiled for Function {
    fn footprint(&self) -> Result<Option<Footprint>> {
        Ok(None)
    }

    fn bells(&self) -> Option<&Arc<Table>> {
        None
    }

    unsafe fn launch(
        &self,
        queue: &dyn Queue,
        size: &LaunchSize,
        attributes: &[Attribute],
        args: &Packed,
        hidden: Launch,
    ) -> Result<()> {
        if !attributes.is_empty() {
            return Err(Error::invalid(
                "the CPU executor has no launch attributes: launch this on a GPU",
            ));
        }
        let (run, bytes) = (self.0.run, args.bytes.clone());
        // SAFETY: the caller's promise.
        let thread = Arc::new(move || unsafe { run(&mut registry::Args(&bytes)) });
        downcast::<Handle>(queue)?.send(Command::Launch {
            size: *size,
            hidden,
            thread,
        });
        Ok(())
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Function").field(&self.0.name).finish()
    }
}

impl<T: Copy> Arg<'_, Function, ByValue> for T {
    fn append_to(self, args: &mut Args<'_>) {
        args.packed.push(&self);
    }
}
