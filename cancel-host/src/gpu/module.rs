//! The cancellable kernels of a loaded module.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Arc;

use super::context::Context;
use super::function::{GpuFunction, Variant};
use super::registers;
use crate::kernel::Loaded;
use crate::ptx::{self, Entry};
use crate::{Error, Result};

/// A module of cust's or cudarc's.
pub trait Native {
    /// The `CUfunction` with this symbol, which lives as long as the module.
    fn raw_function(&self, symbol: &str) -> Result<*mut c_void>;
}

/// By name: `None` for a plain kernel, else its symbol and itself, or why it is refused.
pub struct Kernels(BTreeMap<String, Option<Result<Found>>>);

/// The symbols of each kernel's copies, by its own.
type Copies = BTreeMap<String, Vec<String>>;
type Found = (String, Arc<Loaded>);

impl Kernels {
    /// Loads PTX into the current context with `load`, with the copies that [`registers`] asks for.
    pub fn from_ptx<M: Native>(ptx: &str, load: impl Fn(&str) -> Result<M>) -> Result<(M, Self)> {
        let entries = ptx::entries(ptx)?;
        Context::current()?;
        let mut module = load(ptx)?;
        let mut text = String::new();
        let mut copies = Copies::new();
        for entry in entries
            .iter()
            .filter(|entry| matches!(entry.signature, Some(Ok(_))))
        {
            for (symbol, copy) in registers::copies(ptx, entry, &variant(&module, &entry.symbol)?) {
                text += &copy;
                copies.entry(entry.symbol.clone()).or_default().push(symbol);
            }
        }
        if !copies.is_empty() {
            match load(&format!("{ptx}\n{text}")) {
                Ok(with_copies) => module = with_copies,
                // The kernels as written still serve every launch that they fit.
                Err(error) => {
                    tracing::warn!(%error, "cannot compile kernels with fewer registers");
                    copies.clear();
                }
            }
        }
        let kernels = Self::bind(&module, entries, copies)?;
        Ok((module, kernels))
    }

    /// Loads a cubin into the current context with `load`, and checks the PTX that it was made from.
    pub fn from_cubin<M: Native>(ptx: &str, load: impl FnOnce() -> Result<M>) -> Result<(M, Self)> {
        let entries = ptx::entries(ptx)?;
        Context::current()?;
        let module = load()?;
        let kernels = Self::bind(&module, entries, Copies::new()).map_err(|error| {
            Error::invalid(format!(
                "the cubin was not assembled from this PTX ({error}): pass the two together"
            ))
        })?;
        Ok((module, kernels))
    }

    fn bind(module: &impl Native, entries: Vec<Entry>, mut copies: Copies) -> Result<Self> {
        let context = Context::current()?;
        let pool = context.pool()?;
        let mut kernels = BTreeMap::new();
        for Entry {
            name,
            symbol,
            signature,
            ..
        } in entries
        {
            let kernel = match signature {
                Some(Ok(signature)) => {
                    let limited = copies.remove(&symbol).unwrap_or_default();
                    let variants = [symbol.clone()]
                        .into_iter()
                        .chain(limited)
                        .map(|symbol| variant(module, &symbol));
                    let variants = variants.collect::<Result<_>>()?;

                    let function = Box::new(GpuFunction::new(
                        context,
                        variants,
                        signature.params.clone(),
                    )?);
                    Some(Ok((
                        symbol,
                        Arc::new(Loaded {
                            signature,
                            function,
                            pool: pool.clone(),
                        }),
                    )))
                }
                Some(Err(refusal)) => Some(Err(refusal)),
                None if kernels.contains_key(&name) => continue,
                None => None,
            };
            kernels.insert(name, kernel);
        }
        Ok(Self(kernels))
    }

    /// A cancellable kernel, and its symbol.
    pub fn get(&self, name: &str) -> Result<(&str, Arc<Loaded>)> {
        match self.0.get(name) {
            Some(Some(Ok((symbol, kernel)))) => Ok((symbol, kernel.clone())),
            Some(Some(Err(refusal))) => Err(refusal.clone()),
            Some(None) => Err(Error::NotCancellable(name.into())),
            None => Err(self.no_such(name)),
        }
    }

    pub fn check_is_plain(&self, name: &str) -> Result<()> {
        match self.0.get(name) {
            Some(Some(_)) => Err(Error::NotPlain(name.into())),
            Some(None) => Ok(()),
            None => Err(self.no_such(name)),
        }
    }

    fn no_such(&self, name: &str) -> Error {
        let known = self
            .0
            .iter()
            .filter(|(_, kernel)| kernel.is_some())
            .map(|(name, _)| name.clone());
        Error::NoSuchKernel {
            name: name.into(),
            known: known.collect(),
        }
    }
}

impl std::fmt::Debug for Kernels {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

fn variant(module: &impl Native, symbol: &str) -> Result<Variant> {
    // SAFETY: the module was loaded into the current context.
    unsafe { Variant::new(module.raw_function(symbol)?.cast()) }
}
