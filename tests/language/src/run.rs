//! Runs one thread of a kernel whose parameter is a [`Trace`].

use cancel_device::Pod;
use cancel_host::cpu::{Function, Module, Settings, StopAt, Stream};
use cancel_host::{Job, Kernel, Outcome, Result, launch};

use crate::{Effect, Trace};

/// Strips of about `strip` iterations, and a stop at the first thread's poll of this number.
pub fn settings(strip: u32, stop_at: Option<u32>) -> Settings {
    Settings {
        strip,
        stop_at: stop_at.map(|poll| StopAt {
            poll,
            ..StopAt::default()
        }),
        ..Settings::default()
    }
}

/// A kernel, and a stream for it.
pub struct Runner {
    pub kernel: Kernel<Function>,
    stream: Stream,
}

impl Runner {
    /// The kernel whose path ends in `name`.
    pub fn new(name: &str) -> Self {
        Self {
            kernel: Module::new().kernel(name).unwrap(),
            stream: Stream::new(),
        }
    }

    /// How the job ends, and what the thread did until then.
    pub fn run<T: Pod>(&self, settings: Settings) -> (Result<Outcome<T>>, Vec<Effect>) {
        self.stream.configure(settings);
        self.run_on(&self.stream)
    }

    /// As [`Self::run`], with the stream's own settings.
    pub fn run_on<T: Pod>(&self, stream: &Stream) -> (Result<Outcome<T>>, Vec<Effect>) {
        let (job, kernel) = (Job::new(stream).unwrap(), &self.kernel);
        let mut outcome = None;
        let effects = Trace::of(|trace| {
            // SAFETY: the trace outlives the job, whose only thread is its only user.
            unsafe { launch!(job, kernel<<<1, 1, 0>>>(trace)) }.unwrap();
            outcome = Some(job.wait());
        });
        (outcome.unwrap(), effects)
    }

    /// For each poll in turn, with `strip: 1`, how many effects the thread has had by then.
    pub fn polls(&self) -> Vec<usize> {
        let mut lengths = Vec::new();
        let stops = cancel_host::cpu::sweep(Settings::default(), |stream| {
            let (outcome, effects) = self.run_on::<()>(stream);
            if outcome? != Outcome::Completed {
                lengths.push(effects.len());
            }
            Ok(())
        });
        assert_eq!(stops.unwrap(), lengths.len(), "a stop was ignored");
        lengths
    }
}
