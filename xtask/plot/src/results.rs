//! The benchmark's JSON, as far as it is shown.

use serde::Deserialize;

#[derive(Default, Deserialize)]
pub struct Results {
    pub gpu: String,
    pub backend: String,
    pub rows: Vec<Row>,
    pub figures: Vec<Figure>,
}

#[derive(Default, Deserialize)]
pub struct Row {
    pub kernel: String,
    pub method: String,
    pub cost_pct: f64,
    pub stop_p50_us: Option<f64>,
    pub stop_p99_us: Option<f64>,
    pub registers: u32,
    pub local_bytes: u32,
    pub added_us: Option<f64>,
    pub iteration_us: Option<f64>,
    pub held_out: bool,
}

#[derive(Deserialize)]
pub struct Figure {
    pub name: String,
    pub value: f64,
    pub unit: String,
}

impl Results {
    pub fn row(&self, kernel: &str, method: &str) -> Option<&Row> {
        (self.rows.iter()).find(|row| row.kernel == kernel && row.method == method)
    }
}
