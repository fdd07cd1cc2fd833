//! Chooses the rows of each plot.

use anyhow::{Result, ensure};

use crate::chart::{self, Point, Series};
use crate::results::{Results, Row};

const METHODS: [&str; 5] = ["default", "block", "hand-tuned", "volatile", "block-vote"];
const CURVES: [&str; 2] = ["arithmetic", "arithmetic-low"];

impl Results {
    pub fn plot_methods(&self) -> Result<String> {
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

    pub fn plot_intervals(&self) -> Result<String> {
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
            stop_p99_us: Some(place.into()),
            ..Row::default()
        };
        Results {
            rows: rows.iter().zip(0..).map(row).collect(),
            ..Results::default()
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
