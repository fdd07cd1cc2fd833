//! The workspace's commands. Each one installs the tools that it needs.

mod artifact;
mod commands;
mod cross;
mod examples;
mod gpu;
mod nvptx;
mod outside;
mod tools;
mod workspace;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::commands::{bench, demo, lint, plot, ptx, test};
use crate::workspace::Workspace;

/// Builds, runs and checks the workspace.
///
/// Tools are downloaded on first use into `tools/` in the target folder, or into CANCEL_TOOLS_DIR.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Run the examples: on the GPU if there is one, else on the CPU executor
    Demo(demo::Args),
    /// Run all tests, and assemble all PTX with ptxas
    Test(test::Args),
    /// Build the benchmark as one self-contained binary, and run it if there is a GPU
    Bench(bench::Args),
    /// Compile the device crates to PTX
    Ptx(ptx::Args),
    /// Draw the benchmark's results, and write their table
    Plot(plot::Args),
    /// Check formatting, clippy, the documentation, and the types on other systems
    Lint,
    /// Type-check cancel-host for Windows and Arm, as `lint` does too
    Cross,
    /// Try the crates from a project outside the checkout, as `test` does too
    Outside,
}

impl Command {
    fn run(self) -> Result<()> {
        let workspace = Workspace::load()?;
        match self {
            Self::Demo(args) => demo::run(&workspace, &args),
            Self::Test(args) => test::run(&workspace, &args),
            Self::Bench(args) => bench::run(&workspace, &args),
            Self::Ptx(args) => ptx::run(&workspace, &args),
            Self::Plot(args) => plot::run(&workspace, &args),
            Self::Lint => lint::run(&workspace),
            Self::Cross => cross::check(&workspace),
            Self::Outside => outside::check(&workspace),
        }
    }
}

fn main() -> ExitCode {
    match Command::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
