//! The results as a page of the manual.

use crate::results::{Results, Row};

/// What follows a kernel's name on the full chip, with one block on each SM, and with one block alone.
const OCCUPANCIES: [&str; 3] = ["", "-low", "-one"];
const BASELINES: [&str; 4] = ["block", "hand-tuned", "volatile", "block-vote"];

impl Results {
    pub fn page(&self) -> String {
        let Self { gpu, backend, .. } = self;
        let [tuning, held_out] = [false, true].map(|held_out| self.kernels(held_out));
        let (baselines, figures) = (self.baselines(), self.figures());
        format!(
            "# Benchmark results

{gpu}, with PTX from {backend}. `cargo xtask plot` writes this page from
[benchmark.json](benchmark.json). [Performance](performance.md#method) has the method and the words.
Times are in microseconds. A cell such as `+2.0%, 20 / 35` gives the cost, and the stop at p50 and p99.

## Tuning kernels

{tuning}
## Held-out kernels

{held_out}
## Beside other methods

{baselines}
## Other figures

{figures}"
        )
    }

    fn kernels(&self, held_out: bool) -> String {
        let is_wanted = |row: &&Row| {
            row.method == "default" && row.held_out == held_out && !row.kernel.contains('-')
        };
        let rows = self.rows.iter().filter(is_wanted).map(|row| {
            let name = &row.kernel;
            let plain = self.row(name, "plain").unwrap_or(row);
            let mut cells = vec![
                format!("`{name}`"),
                number(plain.iteration_us, 2),
                format!("{} → {}", plain.registers, row.registers),
                format!("{} → {}", plain.local_bytes, row.local_bytes),
                number(row.added_us, 1),
            ];
            cells.extend(OCCUPANCIES.map(|end| self.cell(&format!("{name}{end}"), "default")));
            cells
        });
        let head = "Kernel | Iteration | Registers | Local bytes | Short run | Full | Low | One";
        table(head, rows)
    }

    fn baselines(&self) -> String {
        let rows = self.rows.iter().filter(|row| row.method == "volatile");
        let rows = rows.map(|row| {
            let methods = std::iter::once("default").chain(BASELINES);
            let cells = methods.map(|method| self.cell(&row.kernel, method));
            Vec::from_iter(std::iter::once(format!("`{}`", row.kernel)).chain(cells))
        });
        table(
            &format!("Kernel | default | {}", BASELINES.join(" | ")),
            rows,
        )
    }

    fn figures(&self) -> String {
        let rows = (self.figures.iter())
            .map(|it| vec![it.name.clone(), format!("{:.2} {}", it.value, it.unit)]);
        table("Figure | Value", rows)
    }

    fn cell(&self, kernel: &str, method: &str) -> String {
        self.row(kernel, method).map_or_else(String::new, |row| {
            let [p50, p99] = [row.stop_p50_us, row.stop_p99_us].map(|us| number(us, 0));
            format!("{:+.1}%, {p50} / {p99}", row.cost_pct)
        })
    }
}

fn number(value: Option<f64>, decimals: usize) -> String {
    value.map_or_else(|| "none".into(), |value| format!("{value:.decimals$}"))
}

fn table(head: &str, rows: impl Iterator<Item = Vec<String>>) -> String {
    let start = format!(
        "| {head} |\n|---|{}\n",
        "--:|".repeat(head.matches('|').count())
    );
    rows.fold(start, |text, cells| {
        text + "| " + &cells.join(" | ") + " |\n"
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_has_one_line_with_all_its_occupancies() {
        let row = |(kernel, cost_pct): (&str, f64)| Row {
            kernel: kernel.into(),
            method: "default".into(),
            cost_pct,
            stop_p50_us: Some(20.2),
            stop_p99_us: Some(35.0),
            ..Row::default()
        };
        let results = Results {
            rows: [("a", 2.0), ("a-one", -1.0)].map(row).into(),
            ..Results::default()
        };
        let [tuning, held_out] = [false, true].map(|held_out| results.kernels(held_out));
        assert_eq!((tuning.lines().count(), held_out.lines().count()), (3, 2));
        assert!(tuning.ends_with("| +2.0%, 20 / 35 |  | -1.0%, 20 / 35 |\n"));
    }
}
