//! Guards what makes polling cheap, with no GPU: each `NAME_default` kernel of the benchmark against
//! its `NAME_plain`, in `bench.ptx` in the folder that `CANCEL_PTX_DIR` names.

mod flow;
mod loops;
mod registers;

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use cancel_device::control::SYMBOL_SUFFIX;

/// The benchmark's kernels, compiled.
struct Module {
    path: PathBuf,
    text: String,
}

/// One kernel's symbols, without and with the attribute.
struct Pair {
    name: String,
    plain: String,
    default: String,
}

fn path_in(variable: &str) -> Result<PathBuf> {
    let path = env::var_os(variable).map(PathBuf::from);
    path.with_context(|| format!("run `cargo xtask test`, or set {variable}"))
}

impl Module {
    fn load() -> Result<Self> {
        let path = path_in("CANCEL_PTX_DIR")?.join("bench.ptx");
        let text = fs::read_to_string(&path);
        let text = text.with_context(|| format!("reading {}", path.display()))?;
        Ok(Self { path, text })
    }

    fn pairs(&self) -> Result<Vec<Pair>> {
        let pair = |kernel: &String| {
            let name = kernel.strip_suffix("_default")?;
            Some(Pair {
                name: name.into(),
                plain: format!("{name}_plain"),
                default: format!("{kernel}{SYMBOL_SUFFIX}"),
            })
        };
        let kernels = cancel_host::check_ptx(&self.text)?.kernels;
        let pairs = Vec::from_iter(kernels.keys().filter_map(pair));
        ensure!(!pairs.is_empty(), "no kernel is called NAME_default");
        Ok(pairs)
    }

    /// The lines between a kernel's braces.
    fn body(&self, symbol: &str) -> Result<Vec<&str>> {
        let (_, rest) = (self.text.split_once(&format!(".entry {symbol}(")))
            .with_context(|| format!("there is no kernel `{symbol}`"))?;
        let lines = rest.lines().skip_while(|line| *line != "{").skip(1);
        Ok(lines.take_while(|line| *line != "}").collect())
    }
}
