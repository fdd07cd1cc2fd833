//! The cancellable kernels of a loaded module.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Arc;

use super::context::Context;
use super::function::{GpuFunction, Variant};
use crate::kernel::Loaded;
use crate::ptx::{self, Entry};
use crate::{Error, Result};

/// The register counts up to which blocks of 384, 512, 640, 768, 896 and 1024 threads fit.
const LIMITS: [u32; 6] = [168, 128, 96, 80, 72, 64];
/// Polling is taken to need no more registers than this.
const MOST_ADDED: u32 = 24;

/// A module of cust's or cudarc's.
pub trait Native {
    /// The `CUfunction` with this symbol, which lives as long as the module.
    fn raw_function(&self, symbol: &str) -> Result<*mut c_void>;
}

/// By name: `None` for a plain kernel, else its symbol and itself, or why it is refused.
pub struct Kernels(BTreeMap<String, Option<Result<Found>>>);

type Found = (String, Arc<Loaded>);

impl Kernels {
    /// Loads PTX into the current context with `load`.
    ///
    /// Polling may take a kernel past the registers that its block size allows. So a kernel just
    /// above such a limit gets a copy that is held to it, for launches that would otherwise fail.
    pub fn from_ptx<M: Native>(ptx: &str, load: impl Fn(&str) -> Result<M>) -> Result<(M, Self)> {
        let entries = ptx::entries(ptx)?;
        Context::current()?;
        let mut module = load(ptx)?;
        let mut copies = String::new();
        let mut limits = BTreeMap::<_, Vec<_>>::new();
        for entry in entries
            .iter()
            .filter(|entry| matches!(entry.signature, Some(Ok(_))))
        {
            let registers = variant(&module, &entry.symbol)?.registers;
            for limit in LIMITS
                .into_iter()
                .filter(|limit| (limit + 1..=limit + MOST_ADDED).contains(&registers))
            {
                if let Some(copy) = limited_copy(ptx, entry, limit) {
                    copies += &copy;
                    limits.entry(entry.symbol.clone()).or_default().push(limit);
                }
            }
        }
        if !copies.is_empty() {
            match load(&format!("{ptx}\n{copies}")) {
                Ok(with_copies) => module = with_copies,
                // The kernels as written still serve every launch that they fit.
                Err(error) => {
                    tracing::warn!(%error, "cannot compile kernels with fewer registers");
                    limits.clear();
                }
            }
        }
        let kernels = Self::bind(&module, entries, &limits)?;
        Ok((module, kernels))
    }

    /// Loads a cubin into the current context with `load`, and checks the PTX that it was made from.
    pub fn from_cubin<M: Native>(ptx: &str, load: impl FnOnce() -> Result<M>) -> Result<(M, Self)> {
        let entries = ptx::entries(ptx)?;
        Context::current()?;
        let module = load()?;
        let kernels = Self::bind(&module, entries, &BTreeMap::new()).map_err(|error| {
            Error::Invalid(format!(
                "the cubin was not assembled from this PTX ({error}): pass the two together"
            ))
        })?;
        Ok((module, kernels))
    }

    fn bind(
        module: &impl Native,
        entries: Vec<Entry>,
        limits: &BTreeMap<String, Vec<u32>>,
    ) -> Result<Self> {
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
                    let copies = limits
                        .get(&symbol)
                        .into_iter()
                        .flatten()
                        .map(|&limit| limited_symbol(&symbol, limit));
                    let symbols = [symbol.clone()].into_iter().chain(copies);
                    let variants = symbols
                        .map(|symbol| variant(module, &symbol))
                        .collect::<Result<_>>()?;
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

fn limited_symbol(symbol: &str, limit: u32) -> String {
    format!("{symbol}_{limit}")
}

/// The kernel's text under another name and a register limit, unless it has set its own bounds.
fn limited_copy(ptx: &str, entry: &Entry, limit: u32) -> Option<String> {
    let lines: Vec<_> = ptx
        .lines()
        .skip(entry.lines.start)
        .take(entry.lines.len())
        .collect();
    let text = lines
        .join("\n")
        .replace(&entry.symbol, &limited_symbol(&entry.symbol, limit));
    let (header, body) = text.split_once('{')?;
    let is_bounded = [".maxnreg", ".maxntid", ".reqntid"]
        .iter()
        .any(|directive| header.contains(directive));
    (!is_bounded).then(|| format!("{header}\n.maxnreg {limit}\n{{{body}\n"))
}
