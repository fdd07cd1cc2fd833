//! `cargo xtask demo`

use anyhow::{Result, ensure};

use crate::examples::{self, Executor};
use crate::gpu::{self, Backend};
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct Args {
    /// The example to run [default: all of them]
    name: Option<String>,
    #[command(flatten)]
    backend: Backend,
    /// Arguments for the example
    #[arg(last = true)]
    args: Vec<String>,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    let mut names = examples::names(workspace)?;
    if let Some(name) = args.name.as_deref() {
        ensure!(
            names.contains(&name),
            "no example is named `{name}`; choose from {}",
            names.join(", ")
        );
        names = vec![name];
    }
    let executor = if gpu::is_present() {
        args.backend.prepare(workspace)?;
        Executor::Gpu(&args.backend)
    } else {
        eprintln!("No GPU found: using the CPU executor");
        Executor::Cpu
    };
    examples::run(workspace, executor, &names, &args.args)
}
