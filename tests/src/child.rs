//! Runs a test in a process of its own, for what would spoil or disturb the other tests.

use std::io::Read;
use std::process::{Command, ExitStatus};
use std::sync::mpsc;

use anyhow::{Context, Result, ensure};

use crate::HANG;

/// Set in the child.
const IS_CHILD: &str = "CANCEL_TEST_CHILD";

/// How a child ended.
pub struct Ended {
    pub status: ExitStatus,
    /// Both of its output streams.
    pub output: String,
}

impl Ended {
    /// The output, if the child's test ran and passed.
    pub fn passed(self) -> Result<String> {
        let Self { status, output } = self;
        ensure!(
            status.success() && output.contains(" 1 passed"),
            "the child ended with {status}:\n{output}"
        );
        Ok(output)
    }
}

/// Runs the calling test again in a child with these variables. There, it runs `body` and returns
/// `None`. A child that hangs is killed.
pub fn in_child(env: &[(&str, &str)], body: impl FnOnce() -> Result<()>) -> Result<Option<Ended>> {
    if std::env::var_os(IS_CHILD).is_some() {
        return body().map(|()| None);
    }
    let thread = std::thread::current();
    let test = thread.name().context("a test's thread has its name")?;
    let (mut reader, writer) = std::io::pipe()?;
    let mut child = Command::new(std::env::current_exe()?)
        .args([test, "--exact", "--include-ignored", "--nocapture"])
        .env(IS_CHILD, "1")
        .envs(env.iter().copied())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    let (reading, read) = mpsc::channel::<()>();
    let output = std::thread::spawn(move || {
        let _reading = reading;
        let mut output = String::new();
        reader.read_to_string(&mut output).map(|_| output)
    });
    if read.recv_timeout(HANG) == Err(mpsc::RecvTimeoutError::Timeout) {
        child.kill()?;
    }
    let status = child.wait()?;
    let output = output.join().expect("reading does not panic")?;
    Ok(Some(Ended { status, output }))
}

/// As [`in_child`], for a `body` that makes all the assertions itself.
pub fn isolated(env: &[(&str, &str)], body: impl FnOnce() -> Result<()>) -> Result<()> {
    if let Some(ended) = in_child(env, body)? {
        print!("{}", ended.passed()?);
    }
    Ok(())
}
