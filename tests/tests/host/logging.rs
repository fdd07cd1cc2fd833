//! What jobs write to the log. A process has one log, so each test has a process.

use std::io::{self, Write};
use std::sync::Mutex;

use anyhow::Result;
use cancel_host::Job;
use cancel_tests::{Bench, eventually, in_child, isolated};
use tracing_subscriber::filter::LevelFilter;

use crate::common::*;

static LOG: Mutex<String> = Mutex::new(String::new());

struct Log;

impl Log {
    fn install() {
        tracing_subscriber::fmt()
            .with_ansi(false)
            .with_max_level(LevelFilter::TRACE)
            .with_writer(|| Self)
            .init();
    }

    /// Whether a line has all of these.
    fn has(parts: &[&str]) -> bool {
        let log = LOG.lock().unwrap();
        log.lines()
            .any(|line| parts.iter().all(|part| line.contains(part)))
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock()
            .unwrap()
            .push_str(&String::from_utf8_lossy(bytes));
        io::stderr().write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Lets a job fail with code 41 and drops it, and another with code 42, whose failure is read.
fn fail_unread_and_read(bench: &Bench) -> Result<()> {
    let worker = Worker::new(&bench.module)?;
    let [unread, read] = [Job::new(&bench.stream)?, Job::new(&bench.stream)?];
    worker.queue(&unread, Task::fails(41))?;
    worker.queue(&read, Task::fails(42))?;
    assert_eq!(failure(read.sync()).code, 42);
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn jobs_trace_launches_cancels_ends_and_unread_failures() -> Result<()> {
    isolated(&[], || {
        Log::install();
        let bench = Bench::open()?;
        let job = Job::<()>::new(&bench.stream)?;
        Spinner::new(&bench.module)?.start(&job)?;
        assert!(Log::has(&["launched", "host_endless"]));
        job.timeout(MOMENT).wait()?;
        assert!(Log::has(&["job settled", "cut=true"]));
        eventually(|| Log::has(&["job cancelled", "time ran out"]));

        fail_unread_and_read(&bench)?;
        assert!(Log::has(&["ERROR", "nobody waited", "code 41"]));
        assert!(Log::has(&["DEBUG", "job failed", "code 42"]));
        assert!(!Log::has(&["ERROR", "code 42"]));

        let deaf = Deaf::new(&bench.module)?;
        let detached = Job::new(&bench.stream)?;
        deaf.start(&detached, Some(43))?;
        detached.detach();
        deaf.release();
        eventually(|| Log::has(&["ERROR", "nobody waited", "code 43"]));
        Ok(())
    })
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn unread_failure_is_printed_when_nothing_traces() -> Result<()> {
    if let Some(ended) = in_child(&[], || fail_unread_and_read(&Bench::open()?))? {
        let output = ended.passed()?;
        assert!(
            output.contains("nobody waited for it: kernel `host_work` failed with code 41"),
            "{output}"
        );
        assert!(!output.contains("code 42"), "{output}");
    }
    Ok(())
}
