//! `cargo xtask plot`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::Shell;

use crate::chart::{self, Point, Series};
use crate::workspace::Workspace;

const METHODS: [&str; 5] = ["default", "block", "hand-tuned", "volatile", "block-vote"];
const CURVES: [&str; 2] = ["arithmetic", "arithmetic-low"];

#[derive(clap::Args)]
pub struct Args {
    /// The benchmark's JSON. The plots go beside it [default: docs/benchmark.json]
    results: Option<PathBuf>,
}

/// What the plots need of the benchmark's JSON.
#[derive(Deserialize)]
struct Results {
    gpu: String,
    rows: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    kernel: String,
    method: String,
    cost_pct: f64,
    stop_p99_us: Option<f64>,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    let shell = Shell::new()?;
    let default = || workspace.root().join("docs/benchmark.json");
    let path = args.results.clone().unwrap_or_else(default);
    let results: Results = serde_json::from_str(&shell.read_file(&path)?)
        .with_context(|| format!("{} is not the benchmark's JSON", path.display()))?;
    for (file, svg) in [
        ("benchmark.svg", results.plot_methods()?),
        ("interval.svg", results.plot_intervals()?),
    ] {
        let output = path.with_file_name(file);
        shell.write_file(&output, svg)?;
        eprintln!("Wrote {}", output.display());
    }
    Ok(())
}

impl Results {
    fn plot_methods(&self) -> Result<String> {
        let series = METHODS.map(|name| self.method(name));
        ensure!(
            series.iter().any(|series| !series.points.is_empty()),
            "no loop kernel has a stop time: run the whole benchmark"
        );
        let subtitle = format!(
            "{}. One mark for each loop kernel and occupancy. Lower left is better.",
            self.gpu
        );
        chart::draw("Cost against stop time", &subtitle, &series)
    }

    fn plot_intervals(&self) -> Result<String> {
        let series = CURVES.map(|kernel| self.curve(kernel));
        ensure!(
            series.iter().any(|series| !series.points.is_empty()),
            "there are no `interval-Nus` rows: run the benchmark with its part `curve`"
        );
        let subtitle = format!(
            "{}. Each mark is labelled with its interval in µs.",
            self.gpu
        );
        chart::draw("What the poll interval trades", &subtitle, &series)
    }

    /// `wide` has no loop: its stop time is that of draining a grid.
    fn method(&self, name: &'static str) -> Series {
        let rows = self.rows.iter();
        let rows = rows.filter(|row| row.method == name && row.kernel != "wide");
        Series {
            name,
            points: rows.filter_map(|row| row.point(None)).collect(),
            is_curve: false,
        }
    }

    fn curve(&self, kernel: &'static str) -> Series {
        let rows = self.rows.iter().filter(|row| row.kernel == kernel);
        let mut rows = Vec::from_iter(rows.filter_map(|row| Some((row.interval_us()?, row))));
        rows.sort_by_key(|&(us, _)| us);
        let points = rows
            .iter()
            .filter_map(|(us, row)| row.point(Some(us.to_string())));
        Series {
            name: kernel,
            points: points.collect(),
            is_curve: true,
        }
    }
}

impl Row {
    fn point(&self, label: Option<String>) -> Option<Point> {
        Some(Point {
            stop_us: self.stop_p99_us?,
            cost_pct: self.cost_pct,
            label,
        })
    }

    fn interval_us(&self) -> Option<u32> {
        let interval = self.method.strip_prefix("interval-")?;
        interval.strip_suffix("us")?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row's stop time is its place in the list.
    fn results(rows: &[(&str, &str)]) -> Results {
        let row = |(&(kernel, method), place): (&(&str, &str), u32)| Row {
            kernel: kernel.into(),
            method: method.into(),
            cost_pct: 0.0,
            stop_p99_us: Some(place.into()),
        };
        Results {
            gpu: String::new(),
            rows: rows.iter().zip(0..).map(row).collect(),
        }
    }

    fn places(series: Series) -> Vec<f64> {
        series.points.iter().map(|point| point.stop_us).collect()
    }

    #[test]
    fn a_method_has_its_own_rows_of_the_loop_kernels() {
        let results = results(&[("wide", "block"), ("a", "block-vote"), ("a", "block")]);
        assert_eq!(places(results.method("block")), [2.0]);
    }

    #[test]
    fn a_curve_follows_the_intervals_of_its_kernel_by_size() {
        let results = results(&[
            ("a", "interval-16us"),
            ("a", "default"),
            ("a-low", "interval-4us"),
            ("a", "interval-2us"),
        ]);
        assert_eq!(places(results.curve("a")), [3.0, 0.0]);
    }

    #[test]
    fn results_with_nothing_to_plot_are_refused() {
        let results = results(&[("wide", "default")]);
        assert!(results.plot_methods().is_err() && results.plot_intervals().is_err());
    }
}
