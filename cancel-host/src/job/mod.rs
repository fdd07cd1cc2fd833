//! The public face of a job.

mod enqueue;
mod graph;
mod pending;
mod route;
mod run;
mod settle;
mod submit;
mod timeline;
mod wait;

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cancel_device::Pod;
use cancel_device::type_tag::TypeTag;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

pub use self::graph::Graph;
pub(crate) use self::run::Run;
pub(crate) use self::submit::Request;
pub use self::wait::JobFuture;
use crate::backend::Queue;
use crate::signal::{Signal, Watch};
use crate::{CancellationToken, Cause, Error, Race, Result, StopAt, Stream};

/// Any number of launches that stop together, and whose `finish!` yields a `T`.
///
/// The first stop ends all of them, queued ones too. Queue launches with
/// [`launch!`](crate::launch), then [`wait`](Self::wait) or `.await`. Creating a job makes no CUDA
/// call, and no way of cancelling it waits for one.
///
/// Dropping an unfinished job cancels it and waits for those of its launches that are running. So
/// declare it after the buffers that they use, and it is dropped before them.
#[must_use = "dropping a job cancels it"]
pub struct Job<'s, T: Pod = ()> {
    pub(crate) queue: Arc<dyn Queue>,
    pub(crate) signal: Arc<Signal>,
    /// `None` once it is detached.
    run: Mutex<Option<Run>>,
    watches: Mutex<Vec<Watch>>,
    races: Vec<Arc<dyn Any + Send + Sync>>,
    /// Invariant in `'s`, so that every stream that it launches on outlives it.
    borrows: PhantomData<fn(&'s ()) -> &'s ()>,
    result: PhantomData<fn() -> T>,
}

impl<'s, T: Pod> Job<'s, T> {
    /// A job that launches on `stream`, unless a launch names another.
    pub fn new(stream: &'s impl Stream) -> Result<Self> {
        let signal = Arc::new(Signal::default());
        Ok(Self {
            queue: stream.queue()?,
            run: Mutex::new(Some(Run::new(
                signal.clone(),
                TypeTag::of::<T>(),
                size_of::<T>(),
            ))),
            signal,
            watches: Mutex::default(),
            races: Vec::new(),
            borrows: PhantomData,
            result: PhantomData,
        })
    }

    /// Stops the job when `token` is cancelled. If it is already, no kernel runs.
    pub fn cancel_on(self, token: &CancellationToken) -> Self {
        self.watch(Cause::Token, token.clone().cancelled_owned())
    }

    /// Stops the job when this much host time has passed from now, even if nobody is waiting.
    pub fn timeout(self, after: Duration) -> Self {
        if let Some(deadline) = Instant::now().checked_add(after) {
            self.signal.add_lookout(move |signal, _| {
                if Instant::now() >= deadline {
                    signal.raise(Cause::Timeout);
                }
            });
        }
        self.watch(Cause::Timeout, crate::background::sleep(after))
    }

    /// Stops the job at Ctrl-C. From the first such call on, the process survives one Ctrl-C, which
    /// cancels all such jobs, later ones too. A second Ctrl-C ends the process.
    ///
    /// Handlers of SIGINT that were there before still run, as do tokio's and `signal-hook`'s listeners.
    pub fn cancel_on_ctrl_c(self) -> Result<Self> {
        Ok(self.watch(Cause::CtrlC, crate::ctrl_c::token()?.cancelled_owned()))
    }

    /// Stops the job when another in `race` finishes or fails, and stops those when this one does.
    pub fn in_race(mut self, race: &Race) -> Self {
        self.races.push(race.join(self.signal.clone()));
        self.watch(Cause::Sibling, race.over().clone().cancelled_owned())
    }

    /// Sets the time between a thread's own looks at the job, from 1 us to 1 ms. A stop is seen that
    /// late only if the [doorbell](Self::doorbell) does not ring. A shorter interval costs more.
    ///
    /// The default is 250 us, or 25 us once the job has a kernel that can `finish!` or `fail!`.
    pub fn poll_interval(self, interval: Duration) -> Result<Self> {
        if !(Duration::from_micros(1)..=Duration::from_millis(1)).contains(&interval) {
            return Err(Error::invalid(format!(
                "the poll interval is {interval:?}: choose one from 1 us to 1 ms"
            )));
        }
        self.run().interval_ns = Some(interval.subsec_nanos());
        Ok(self)
    }

    /// Whether the host pushes a stop to the GPU, with a write and an empty kernel on a stream of its
    /// own. It does by default. Without that, a stop takes about the poll interval. Set it before the
    /// first launch.
    pub fn doorbell(self, rings: bool) -> Self {
        self.run().uses_doorbell = rings;
        self
    }

    /// For tests on a GPU: stops the job when one thread comes to one of its polls, as if a cancel had just
    /// arrived. The module must be loaded from [`sweep_ptx`](crate::sweep_ptx). Set it before the first launch.
    pub fn stop_at(self, poll: StopAt) -> Self {
        self.run().stop_at = Some(Box::new(poll));
        self
    }

    /// Stops the job now. It returns at once; a wait tells whether any thread was cut.
    pub fn cancel(&self) {
        self.signal.raise(Cause::Requested);
    }

    /// A view of the count that the job's kernels add to with `progress!`.
    pub fn progress(&self) -> Progress {
        Progress(self.signal.clone())
    }

    /// How many launches of `stop = between_launches` kernels have started. After a
    /// [`sync`](Self::sync), that is how many ran.
    pub fn steps(&self) -> u32 {
        self.run().status().steps
    }

    fn watch(mut self, cause: Cause, event: impl Future<Output = ()> + Send + 'static) -> Self {
        self.watches.get_mut().push(self.signal.watch(cause, event));
        self
    }

    pub(crate) fn run(&self) -> MappedMutexGuard<'_, Run> {
        held(self.run.lock())
    }
}

fn held(run: MutexGuard<'_, Option<Run>>) -> MappedMutexGuard<'_, Run> {
    MutexGuard::map(run, |run| {
        run.as_mut().expect("only `detach` takes the run")
    })
}

impl<T: Pod> Drop for Job<'_, T> {
    /// Also what keeps the streams borrowed until the launches have ended.
    fn drop(&mut self) {
        self.run.get_mut().take();
    }
}

impl<T: Pod> std::fmt::Debug for Job<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Job")
            .field("cancelled", &self.signal.cause())
            .finish_non_exhaustive()
    }
}

/// The work that a job's kernels have reported. It can be sent to another thread, and outlive the job.
#[derive(Clone)]
pub struct Progress(Arc<Signal>);

impl Progress {
    /// The count so far, with no CUDA call. It never goes down. It is refreshed as the job's
    /// kernels poll, and is exact once a wait has returned.
    pub fn get(&self) -> u64 {
        self.0.progress()
    }
}

impl std::fmt::Debug for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Progress").field(&self.get()).finish()
    }
}
