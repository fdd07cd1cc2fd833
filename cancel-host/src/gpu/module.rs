//! A loaded module, whichever library loaded it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CString, c_void};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use cancel_ptx::Finished;

use super::context::{Context, Handle};
use super::driver::{cuda, cuda_get, sys};
use super::function::GpuFunction;
use super::registers;
use crate::doorbell::Table;
use crate::kernel::{Loaded, Signature};
use crate::pool::Pool;
use crate::{Error, Result};

/// A module of cust's or cudarc's.
pub trait Native: 'static {
    /// The `CUfunction` with this symbol, which lives as long as the module.
    fn raw_function(&self, symbol: &str) -> Result<*mut c_void>;
}

pub struct Module<M> {
    /// The cancellable kernels, by name: each with its symbol, or why it is refused.
    kernels: BTreeMap<String, Result<(String, Arc<Loaded>)>>,
    plain_kernels: BTreeSet<String>,
    code: Arc<Code<M>>,
}

/// The library's module. Every job that launched one of its kernels holds it too.
struct Code<M> {
    native: ManuallyDrop<M>,
    context: Context,
    /// `None` if it has no cancellable kernel.
    bells: Option<Arc<Table>>,
    /// Outlives the bells.
    pool: Arc<Pool>,
}

// SAFETY: both libraries' modules are only a handle, and the driver's API is thread-safe.
unsafe impl<M> Send for Code<M> {}
// SAFETY: as for `Send`.
unsafe impl<M> Sync for Code<M> {}

impl<M> Drop for Code<M> {
    fn drop(&mut self) {
        self.bells.as_ref().inspect(|bells| bells.close());
        // SAFETY: it is not used again.
        let native = unsafe { ManuallyDrop::take(&mut self.native) };
        let _ = self.context.with(|| {
            drop(native);
            Ok(())
        });
    }
}

impl<M: Native> Module<M> {
    /// Finishes the PTX, and loads it into the current context with `load`.
    pub fn from_ptx(ptx: &str, load: impl Fn(&str) -> Result<M>) -> Result<Self> {
        let finished = cancel_ptx::finish(ptx)?;
        Context::current()?;
        let native = match finished.unfinished_ptx().map(&load).transpose()? {
            // SAFETY: the function is of the module that was just loaded.
            Some(unfinished) => load(&finished.ptx_with_limits(|kernel| unsafe {
                registers::limit(unfinished.raw_function(&kernel.symbol)?)
            })?),
            None => load(finished.ptx()),
        };
        Self::bind(native?, &finished)
    }

    /// Loads a cubin into the current context with `load`, if it was assembled from the finished `ptx`.
    pub fn from_cubin(ptx: &str, load: impl FnOnce() -> Result<M>) -> Result<Self> {
        let finished = cancel_ptx::finish(ptx)?;
        Context::current()?;
        Self::bind(load()?, &finished).map_err(|error| match error {
            Error::Driver { code, .. } if code == sys::CUresult::CUDA_ERROR_NOT_FOUND as u32 => Error::invalid(
                "the cubin was not assembled from this PTX with its polls: rebuild it from what \
                 `cancel_host::finish_ptx` gives",
            ),
            error => error,
        })
    }

    fn bind(native: M, finished: &Finished) -> Result<Self> {
        let context = Context::current()?;
        let pool = context.pool()?;
        let mut bells = None;
        if let Some((doorbell, any)) = pool
            .device
            .doorbell()
            .zip(finished.kernels().values().flatten().next())
        {
            let function = native.raw_function(&any.symbol)?;
            // SAFETY: it is of the module, which is loaded.
            let address = unsafe {
                address_beside(function, finished.hash_symbol())?;
                address_beside(function, cancel_ptx::BELLS)?
            };
            bells = Some(Table::new(doorbell, address));
        }
        let native = ManuallyDrop::new(native);
        let code = Arc::new(Code {
            native,
            context,
            bells,
            pool,
        });
        let mut kernels = BTreeMap::new();
        for (name, kernel) in finished.kernels() {
            let kernel = match kernel {
                Ok(kernel) => Ok((kernel.symbol.clone(), Arc::new(code.kernel(name, kernel)?))),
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
        &self.code.native
    }

    /// A cancellable kernel, and its symbol.
    pub fn get(&self, name: &str) -> Result<(&str, Arc<Loaded>)> {
        match self.kernels.get(name) {
            Some(Ok((symbol, kernel))) => Ok((symbol, kernel.clone())),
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

impl<M: Native> Code<M> {
    fn kernel(self: &Arc<Self>, name: &str, kernel: &cancel_ptx::Kernel) -> Result<Loaded> {
        let function = GpuFunction {
            context: self.context,
            raw: Handle(self.native.raw_function(&kernel.symbol)?.cast()),
            params: kernel.params.clone(),
            multiprocessors: self.pool.device.chip().multiprocessors,
            bells: self
                .bells
                .clone()
                .expect("a module with such a kernel has bells"),
            resident: Default::default(),
            _module: self.clone(),
        };
        Ok(Loaded {
            signature: Signature {
                name: name.into(),
                options: kernel.options,
                result: kernel.result,
                params: kernel.params.clone(),
                polls: kernel.polls,
                may_report_progress: kernel.reports_progress,
                may_have_verdict: kernel.has_verdict,
            },
            function: Box::new(function),
            pool: self.pool.clone(),
        })
    }
}

impl<M> std::fmt::Debug for Module<M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list()
            .entries(self.kernels.keys())
            .entries(&self.plain_kernels)
            .finish()
    }
}

/// The address of a variable in a function's module.
///
/// # Safety
/// `function` must be one of the current context.
unsafe fn address_beside(function: *mut c_void, symbol: &str) -> Result<u64> {
    let (symbol, mut address, mut bytes) =
        (CString::new(symbol).expect("a symbol has no NUL"), 0, 0);
    // SAFETY: the caller's promise.
    unsafe {
        let module = cuda_get!("finding a module", cuFuncGetModule(function.cast()))?;
        cuda!(
            "finding a variable",
            cuModuleGetGlobal_v2(&mut address, &mut bytes, module, symbol.as_ptr())
        )?;
    }
    Ok(address)
}
