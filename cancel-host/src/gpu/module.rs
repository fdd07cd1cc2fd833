//! A loaded module, whichever library loaded it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cancel_ptx::Finished;

use super::bindings::ERROR_NOT_FOUND;
use super::code::{Code, Loader, Native};
use super::context::Context;
use super::function::{GpuFunction, Source};
use super::registers;
use crate::kernel::{Loaded, Signature};
use crate::{Error, Result};

pub struct Module<M: Native> {
    /// The cancellable kernels, by name: each with its symbol, or why it is refused.
    kernels: BTreeMap<String, Result<(String, Arc<Loaded>)>>,
    plain_kernels: BTreeSet<String>,
    code: Arc<Code<M>>,
}

impl<M: Native> Module<M> {
    /// Finishes the PTX, and loads it into the current context.
    pub fn from_ptx(ptx: &str, load: Loader<M>) -> Result<Self> {
        let source = Arc::new(Source {
            finished: cancel_ptx::finish(ptx)?,
            load,
        });
        Context::current()?.with(|| {
            let native = registers::load_whole(&source.finished, &source.load)?;
            Self::bind(native, &source.finished, Some(&source))
        })
    }

    /// Loads a cubin into the current context with `load`, if it was assembled from the finished `ptx`.
    pub fn from_cubin(ptx: &str, load: impl FnOnce() -> Result<M>) -> Result<Self> {
        let finished = cancel_ptx::finish(ptx)?;
        Context::current()?.with(|| {
            Self::bind(load()?, &finished, None).map_err(|error| match error {
                Error::Driver { code: ERROR_NOT_FOUND, .. } => Error::invalid(
                    "the cubin was not assembled from this PTX with its polls: rebuild it from what \
                     `cancel_host::finish_ptx` gives",
                ),
                error => error,
            })
        })
    }

    fn bind(native: M, finished: &Finished, source: Option<&Arc<Source<M>>>) -> Result<Self> {
        let any = finished.kernels().values().flatten().next();
        let code = Arc::new(Code::new(native, any.map(|kernel| kernel.symbol.as_str()))?);
        // Loading has waited for the running kernels already.
        code.pool.chores.do_now();
        any.map(|_| code.address_of(finished.hash_symbol()))
            .transpose()?;
        let mut kernels = BTreeMap::new();
        for (name, kernel) in finished.kernels() {
            let kernel = match kernel {
                Ok(kernel) => {
                    let loaded = Loaded {
                        signature: signature(name, kernel),
                        function: Box::new(GpuFunction::new(
                            code.clone(),
                            kernel,
                            source.cloned(),
                        )?),
                        pool: code.pool.clone(),
                    };
                    Ok((kernel.symbol.clone(), Arc::new(loaded)))
                }
                Err(refusal) => Err(refusal.clone().into()),
            };
            kernels.insert(name.clone(), kernel);
        }
        let plain_kernels = finished.plain_kernels().clone();
        Ok(Self {
            kernels,
            plain_kernels,
            code,
        })
    }

    pub fn native(&self) -> &M {
        self.code.native()
    }

    /// A cancellable kernel, and its symbol.
    pub fn get(&self, name: &str) -> Result<(&str, Arc<Loaded>)> {
        match self.kernels.get(name) {
            Some(Ok((symbol, kernel))) => kernel
                .function
                .prepare()
                .map(|()| (&**symbol, kernel.clone())),
            Some(Err(refusal)) => Err(refusal.clone()),
            None if self.plain_kernels.contains(name) => Err(Error::NotCancellable(name.into())),
            None => Err(self.no_such(name)),
        }
    }

    pub fn check_is_plain(&self, name: &str) -> Result<()> {
        match (
            self.plain_kernels.contains(name),
            self.kernels.contains_key(name),
        ) {
            (true, _) => Ok(()),
            (false, true) => Err(Error::NotPlain(name.into())),
            (false, false) => Err(self.no_such(name)),
        }
    }

    fn no_such(&self, name: &str) -> Error {
        Error::NoSuchKernel {
            name: name.into(),
            known: self.kernels.keys().cloned().collect(),
        }
    }
}

fn signature(name: &str, kernel: &cancel_ptx::Kernel) -> Signature {
    Signature {
        name: name.into(),
        options: kernel.options,
        result: kernel.result,
        params: kernel.params.clone(),
        polls: kernel.polls,
        may_report_progress: kernel.reports_progress,
        may_have_verdict: kernel.has_verdict,
        is_for_sweep: kernel.is_for_sweep,
    }
}

impl<M: Native> std::fmt::Debug for Module<M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list()
            .entries(self.kernels.keys())
            .entries(&self.plain_kernels)
            .finish()
    }
}
