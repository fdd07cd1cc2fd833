//! The table and the JSON.

use serde::Serialize;

use crate::timing::{Stops, quantile};

#[derive(Serialize)]
pub struct Results {
    gpu: String,
    backend: &'static str,
    commit: &'static str,
    rows: Vec<Row>,
    /// Single measurements that belong to no kernel's row.
    figures: Vec<Figure>,
    /// The JSON goes to standard output, so the table does not.
    #[serde(skip)]
    table_to_stderr: bool,
}

#[derive(Default, Serialize)]
pub struct Row {
    /// With `-low` behind it for one block on each SM, and `-one` for one block alone.
    pub kernel: String,
    pub method: String,
    pub cost_pct: f64,
    pub stop_p50_us: Option<f64>,
    pub stop_p99_us: Option<f64>,
    pub registers: u32,
    pub local_bytes: u32,
    pub blocks_per_sm: u32,
    /// The time added to a run of about 50 us.
    pub added_us: Option<f64>,
    /// The plain kernel's time for one iteration of its outermost loop.
    pub iteration_us: Option<f64>,
    pub held_out: bool,
}

#[derive(Serialize)]
struct Figure {
    name: String,
    value: f64,
    unit: &'static str,
}

fn rounded(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

impl Results {
    pub fn new(gpu: String, backend: &'static str, table_to_stderr: bool) -> Self {
        let commit = option_env!("CANCEL_COMMIT").unwrap_or("unknown");
        let results = Self {
            gpu,
            backend,
            commit,
            rows: Vec::new(),
            figures: Vec::new(),
            table_to_stderr,
        };
        results.print(&format!(
            "{}, PTX from {backend}, commit {commit}",
            results.gpu
        ));
        results.print("kernel                method          cost %  p50 us  p99 us  +us/50  regs local blocks  iter us");
        results
    }

    fn print(&self, line: &str) {
        if self.table_to_stderr {
            eprintln!("{line}")
        } else {
            println!("{line}")
        }
    }

    pub fn row(&mut self, mut row: Row) {
        row.cost_pct = rounded(row.cost_pct);
        let [p50, p99, added, iteration] = [
            &mut row.stop_p50_us,
            &mut row.stop_p99_us,
            &mut row.added_us,
            &mut row.iteration_us,
        ]
        .map(|value| {
            *value = value.map(rounded);
            value.map_or(String::new(), |value| format!("{value:.1}"))
        });
        let Row {
            kernel,
            method,
            cost_pct,
            registers,
            local_bytes,
            blocks_per_sm,
            ..
        } = &row;
        let line = format!(
            "{kernel:<21} {method:<14} {cost_pct:>+7.1} {p50:>7} {p99:>7} {added:>7} {registers:>5} {local_bytes:>5} {blocks_per_sm:>6} {iteration:>8}"
        );
        self.print(line.trim_end());
        self.rows.push(row);
    }

    pub fn figure(&mut self, name: impl Into<String>, value: f64, unit: &'static str) {
        let name = name.into();
        self.print(&format!("{name:<66} {value:>9.2} {unit}"));
        self.figures.push(Figure {
            name,
            value: rounded(value),
            unit,
        });
    }

    pub fn stops(&mut self, how: &str, stops: Stops) {
        self.figure(format!("stop {how}, p50"), stops.p50, "us");
        self.figure(format!("stop {how}, p99"), stops.p99, "us");
    }

    /// The headline figures of `default`, over the loop kernels. A gain counts as 0.
    pub fn summarize(&mut self) {
        for (held_out, group) in [(false, "tuning kernels"), (true, "held-out kernels")] {
            let column = |cell: fn(&Row) -> Option<f64>| {
                let counts = |row: &&Row| {
                    row.method == "default" && row.held_out == held_out && row.added_us.is_some()
                };
                Vec::from_iter(self.rows.iter().filter(counts).filter_map(cell))
            };
            let mut costs = column(|row| Some(row.cost_pct.max(0.0)));
            if costs.is_empty() {
                continue;
            }
            let median = |cell| quantile(&mut column(cell), 0.5);
            for (name, value, unit) in [
                (
                    "mean cost",
                    costs.iter().sum::<f64>() / costs.len() as f64,
                    "%",
                ),
                ("worst cost", quantile(&mut costs, 1.0), "%"),
                (
                    "median time added to 50 us",
                    median(|row| row.added_us),
                    "us",
                ),
                ("median stop at p50", median(|row| row.stop_p50_us), "us"),
                ("median stop at p99", median(|row| row.stop_p99_us), "us"),
            ] {
                self.figure(format!("{name}, {group}"), value, unit);
            }
        }
    }
}
