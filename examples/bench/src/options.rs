//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;

#[derive(Parser)]
#[command(about)]
pub struct Options {
    /// Write the results as JSON to this file, or without one to standard output
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    pub json: Option<PathBuf>,
    /// Use this PTX of the benchmark's kernels, from either backend, instead of the built-in one
    #[arg(long, value_name = "FILE")]
    pub ptx: Option<PathBuf>,
    /// Load this cubin, which was assembled from that PTX once it was finished
    #[arg(long, value_name = "FILE")]
    pub cubin: Option<PathBuf>,
    /// Run only these: names of kernels, `tuning`, `held-out`, `floor`, `wide`, `curve`, `host`, `blocked`, `features`,
    /// `loading`
    #[arg(long, value_delimiter = ',')]
    pub only: Vec<String>,
    /// Leave out every method but `plain` and `default`
    #[arg(long)]
    pub no_baselines: bool,
    /// Only run `plain` and `default` once each, for `ncu --profile-from-start off`
    #[arg(long)]
    pub profile: bool,
    /// The length of a long run, in milliseconds
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(2..=1000))]
    pub run_ms: u32,
    /// The poll interval of `default` and `block`, in microseconds [default: the library's]
    #[arg(long)]
    pub interval_us: Option<u64>,
    /// How many cancels each stop time is taken over
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u32).range(200..))]
    pub cancels: u32,
}

impl Options {
    pub fn wants(&self, names: &[&str]) -> bool {
        self.only.is_empty()
            || self
                .only
                .iter()
                .any(|wanted| names.contains(&wanted.as_str()))
    }

    pub fn interval(&self) -> Option<Duration> {
        self.interval_us.map(Duration::from_micros)
    }
}
