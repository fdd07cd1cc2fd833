//! Turns the benchmark's JSON into the plots and tables beside it. `cargo xtask plot` runs this.

mod chart;
mod plots;
mod results;
mod tables;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::results::Results;

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).map(PathBuf::from);
    let path = path.context("name the benchmark's JSON file")?;
    let json =
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let results: Results = serde_json::from_str(&json)
        .with_context(|| format!("{} is not the benchmark's JSON", path.display()))?;
    for (file, text) in [
        ("benchmark.svg", results.plot_methods()?),
        ("interval.svg", results.plot_intervals()?),
        ("benchmark.md", results.page()),
    ] {
        let output = path.with_file_name(file);
        fs::write(&output, text).with_context(|| format!("cannot write {}", output.display()))?;
        eprintln!("Wrote {}", output.display());
    }
    Ok(())
}
