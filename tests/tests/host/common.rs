//! The launches that most host tests are made of.

use std::fmt::Debug;
use std::marker::PhantomData;
use std::time::Duration;

use cancel_device::Pod;
use cancel_host::{Cause, Error, Failure, Job, Outcome, Result, launch};
use cancel_tests::kernels::host::{NOBODY, RELEASED, STARTED};
use cancel_tests::{Bench, Mailbox, eventually};
use rig::{Kernel, Module};

/// Long enough for a kernel to start, and short enough to wait for.
pub const MOMENT: Duration = Duration::from_millis(30);
/// More work than any test waits for.
pub const ENDLESS: u32 = u32::MAX;

/// Only a GPU's kernels borrow their module.
type Borrow<'m> = PhantomData<&'m Module>;

/// A kernel that runs until it is stopped, and the word through which it reports.
pub struct Spinner<'m> {
    kernel: Kernel<'m>,
    module: Borrow<'m>,
    pub word: Mailbox,
}

impl<'m> Spinner<'m> {
    pub fn new(module: &'m Module) -> Result<Self> {
        Self::named(module, "host_endless")
    }

    fn named(module: &'m Module, name: &str) -> Result<Self> {
        Ok(Self {
            kernel: module.kernel(name)?,
            module: PhantomData,
            word: Mailbox::new(1)?,
        })
    }

    pub fn queue<T: Pod>(&self, job: &Job<T>) -> Result<()> {
        let kernel = &self.kernel;
        unsafe { launch!(job, kernel<<<2, 2, 0>>>(self.word.address())) }
    }

    /// Returns once it runs.
    pub fn start<T: Pod>(&self, job: &Job<T>) -> Result<()> {
        self.word.set(0, 0);
        self.queue(job)?;
        self.await_start();
        Ok(())
    }

    pub fn await_start(&self) {
        eventually(|| self.has_started());
    }

    pub fn has_started(&self) -> bool {
        self.word.get(0) >= STARTED
    }
}

/// A kernel that no cancel stops.
pub struct Deaf<'m>(Spinner<'m>);

impl<'m> Deaf<'m> {
    pub fn new(module: &'m Module) -> Result<Self> {
        Spinner::named(module, "host_deaf").map(Self)
    }

    /// Returns once it runs. When released it fails with `code`, if there is one.
    pub fn start(&self, job: &Job, code: Option<u32>) -> Result<()> {
        let (kernel, word) = (&self.0.kernel, self.0.word);
        word.set(0, 0);
        unsafe { launch!(job, kernel<<<1, 1, 0>>>(word.address(), code.unwrap_or(NOBODY)))? };
        self.0.await_start();
        Ok(())
    }

    pub fn release(&self) {
        self.0.word.set(0, RELEASED);
    }

    pub fn state(&self) -> u32 {
        self.0.word.get(0)
    }
}

/// A kernel of no job, which runs until this is dropped.
pub struct Plain(Mailbox);

impl Plain {
    /// `word` must be zero.
    pub fn queue(bench: &Bench, word: Mailbox) -> Result<Self> {
        let stream = &bench.stream;
        #[cfg(feature = "gpu")]
        {
            let deaf = bench.module.get_function("host_plain_deaf")?;
            unsafe { cust::launch!(deaf<<<1, 1, 0, stream>>>(word.address()))? };
        }
        #[cfg(not(feature = "gpu"))]
        stream.launch_plain(1, 1, move || unsafe {
            cancel_tests::kernels::host::host_plain_deaf(word.address() as *mut u32)
        })?;
        Ok(Self(word))
    }
}

impl Drop for Plain {
    fn drop(&mut self) {
        eventually(|| self.0.get(0) == STARTED);
        self.0.set(0, RELEASED);
    }
}

type Wait = fn(Job) -> Option<Result<Outcome>>;

/// Every way to wait for a job that has been cancelled. Those that return no outcome give `None`.
pub const WAITS: [Wait; 7] = [
    |job| Some(job.wait()),
    |job| Some(job.wait_asleep()),
    |job| Some(job.sync()),
    |job| Some(job.wait_timeout(Duration::MAX)),
    |job| Some(futures_lite::future::block_on(job.into_future())),
    |job| {
        drop(job);
        None
    },
    |job| {
        drop(job.into_future());
        None
    },
];

/// What a launch of [`Worker`] does.
#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub work: u32,
    pub finisher: u32,
    pub failer: u32,
    /// What it finishes and fails with. Not zero, and not that of the worker's previous task.
    pub tag: u32,
}

impl Task {
    pub const fn completes(tag: u32) -> Self {
        Self {
            work: 10,
            finisher: NOBODY,
            failer: NOBODY,
            tag,
        }
    }

    pub const fn finishes(tag: u32) -> Self {
        Self {
            finisher: 0,
            ..Self::completes(tag)
        }
    }

    pub const fn fails(tag: u32) -> Self {
        Self {
            failer: 0,
            ..Self::completes(tag)
        }
    }
}

/// A kernel that leaves enough traces to tell what its job's outcome must be.
pub struct Worker<'m> {
    kernel: Kernel<'m>,
    module: Borrow<'m>,
    marks: Mailbox,
}

impl<'m> Worker<'m> {
    pub const THREADS: u32 = 2 * Self::BLOCK;
    const BLOCK: u32 = rig::sized(32, 2);

    pub fn new(module: &'m Module) -> Result<Self> {
        Ok(Self {
            kernel: module.kernel("host_work")?,
            module: PhantomData,
            marks: Mailbox::new(2 * Self::THREADS as usize)?,
        })
    }

    pub fn queue(&self, job: &Job<u32>, task: Task) -> Result<()> {
        let (kernel, marks) = (&self.kernel, self.marks.address());
        let Task {
            work,
            finisher,
            failer,
            tag,
        } = task;
        unsafe { launch!(job, kernel<<<2, Self::BLOCK, 0>>>(work, finisher, failer, tag, marks)) }
    }

    /// Removes the traces, so that a task can be repeated.
    pub fn wipe(&self) {
        (0..Self::THREADS as usize).for_each(|thread| self.marks.set(2 * thread, 0));
    }

    /// Whether this thread got past its last poll.
    fn got_through(&self, task: Task, thread: u32) -> bool {
        thread != NOBODY && self.marks.get(2 * thread as usize) == task.tag
    }

    /// Asserts that `outcome` is true to the traces, given the cancel that was sent, if any.
    #[track_caller]
    pub fn check(&self, task: Task, cancel: Option<Cause>, outcome: Result<Outcome<u32>>) {
        let through = |thread| self.got_through(task, thread);
        let is_true = if through(task.failer) {
            matches!(&outcome, Err(Error::Failed(failure)) if failure.code == task.tag)
        } else if through(task.finisher) {
            outcome == Ok(Outcome::Found(task.tag))
        } else if (0..Self::THREADS).all(through) {
            outcome == Ok(Outcome::Completed)
        } else {
            matches!(outcome, Ok(Outcome::Cancelled(stop)) if Some(stop.cause) == cancel)
        };
        assert!(
            is_true,
            "{task:?} with the cancel {cancel:?} gave {outcome:?}"
        );
    }
}

/// Asserts that a new job on the bench's stream runs whole.
#[track_caller]
pub fn assert_usable(bench: &Bench) -> Result<()> {
    let worker = Worker::new(&bench.module)?;
    let job = Job::new(&bench.stream)?;
    let task = Task {
        work: 5000,
        ..Task::completes(1)
    };
    worker.queue(&job, task)?;
    worker.check(task, None, job.wait());
    Ok(())
}

#[track_caller]
pub fn cause<T: Debug>(outcome: Result<Outcome<T>>) -> Cause {
    match outcome {
        Ok(Outcome::Cancelled(stop)) => stop.cause,
        other => panic!("expected a cancel, and got {other:?}"),
    }
}

#[track_caller]
pub fn failure<T: Debug>(outcome: Result<T>) -> Failure {
    match outcome {
        Err(Error::Failed(failure)) => *failure,
        other => panic!("expected a failure, and got {other:?}"),
    }
}

#[track_caller]
pub fn assert_error_says<T: Debug>(result: Result<T>, words: &str) {
    let message = result.expect_err(words).to_string();
    assert!(message.contains(words), "`{message}` lacks `{words}`");
}

/// Whether the job runs, and has not been cancelled.
pub fn runs_undisturbed<T: Pod>(job: &Job<T>) -> bool {
    let running = Error::StillRunning { cancelled: None };
    job.wait_timeout(Duration::ZERO).err() == Some(running)
}
