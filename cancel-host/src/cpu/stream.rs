//! A stream: a host thread that runs launches one after another.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};

use cancel_device::control::Launch;
use parking_lot::Mutex;

use super::executor::Executor;
use super::grid::ThreadBody;
use super::watchdog::{self, Pulse};
use super::{Fault, Settings, StopAt, shared};
use crate::backend::{self, Queue, Recording, Span, downcast};
use crate::size::LaunchSize;
use crate::{Dim3, Error, Result, background};

/// Stands in for a CUDA stream.
pub struct Stream(Arc<Handle>);

pub struct Handle {
    commands: Sender<Command>,
    /// The commands of a capture that is under way.
    captured: Mutex<Option<Vec<Command>>>,
}

#[derive(Clone)]
pub enum Command {
    Launch {
        size: LaunchSize,
        hidden: Launch,
        thread: ThreadBody,
    },
    Fill {
        start: usize,
        value: u32,
        words: usize,
    },
    CopyCount {
        from: usize,
        to: usize,
    },
    Configure(Settings, Option<Sender<StopAt>>),
    Fence(Passed),
}

/// Set when the stream gets there.
#[derive(Clone, Default)]
pub struct Passed(Arc<OnceLock<Result<()>>>);

impl Stream {
    /// A stream with the default [`Settings`].
    pub fn new() -> Self {
        let (commands, queued) = mpsc::channel();
        let (queued, pulse) = (Arc::new(Mutex::new(queued)), Arc::default());
        let (left, watched) = (queued.clone(), Arc::downgrade(&pulse));
        let worker = std::thread::spawn(move || work(&queued, &pulse, Ok(())));
        background::spawn(async move {
            if watchdog::stalls(watched, worker).await {
                // SAFETY: a step is part of a turn.
                unsafe { shared::end_frozen_turn() };
                std::thread::spawn(move || work(&left, &Arc::default(), Err(Fault::Stalled)));
            }
        });
        Self(Arc::new(Handle {
            commands,
            captured: Mutex::new(None),
        }))
    }

    /// Applies `settings` to the launches that are queued from now on.
    pub fn configure(&self, settings: Settings) {
        self.0.send(Command::Configure(settings, None));
    }

    /// As [`Self::configure`]; every poll of those launches is sent to the result.
    pub(super) fn configure_and_log(&self, settings: Settings) -> Receiver<StopAt> {
        let (log, polls) = mpsc::channel();
        self.0.send(Command::Configure(settings, Some(log)));
        polls
    }

    /// Queues a launch of a kernel without the attribute: each thread calls `thread`.
    pub fn launch_plain(
        &self,
        grid: impl Into<Dim3>,
        block: impl Into<Dim3>,
        thread: impl Fn() + Send + Sync + 'static,
    ) -> Result<()> {
        let size = LaunchSize {
            grid: grid.into(),
            block: block.into(),
            shared: 0,
        };
        size.check()?;
        self.0.send(Command::Launch {
            size,
            hidden: Launch::NONE,
            thread: Arc::new(thread),
        });
        Ok(())
    }

    /// Blocks until everything queued has run.
    pub fn synchronize(&self) -> Result<()> {
        self.0.fence()?.0.wait().clone()
    }
}

impl Default for Stream {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Stream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Stream").field(&self.0.id()).finish()
    }
}

impl backend::Stream for Stream {
    fn queue(&self) -> Result<Arc<dyn Queue>> {
        Ok(self.0.clone())
    }
}

/// After a fault in `state`, no launch runs.
fn work(commands: &Mutex<Receiver<Command>>, pulse: &Arc<Pulse>, mut state: Result<(), Fault>) {
    let mut executor = Executor::new(pulse.clone());
    for command in std::iter::from_fn(|| commands.lock().recv().ok()) {
        match command {
            Command::Launch {
                size,
                hidden,
                thread,
            } if state.is_ok() => {
                state = executor.run(size, hidden, &thread);
                if state.is_err() {
                    // Frees the stacks, which may be all the room that the process had.
                    executor = Executor::new(pulse.clone());
                }
            }
            Command::Launch { .. } => {}
            Command::Fill {
                start,
                value,
                words,
            } => {
                let start = std::ptr::with_exposed_provenance_mut(start);
                // SAFETY: whoever queued it keeps the memory alive, and to this stream, until its fence.
                unsafe { std::slice::from_raw_parts_mut(start, words).fill(value) };
            }
            // SAFETY: as above. All access a count atomically, and it orders nothing.
            Command::CopyCount { from, to } => unsafe {
                let [from, to] = [from, to]
                    .map(|count| AtomicU64::from_ptr(std::ptr::with_exposed_provenance_mut(count)));
                to.store(from.load(Relaxed), Relaxed);
            },
            Command::Configure(settings, log) => executor.configure(settings, log),
            Command::Fence(passed) => _ = passed.0.set(state.clone().map_err(Error::from)),
        }
    }
}

impl Handle {
    pub fn send(&self, command: Command) {
        match &mut *self.captured.lock() {
            Some(captured) => captured.push(command),
            None => self
                .commands
                .send(command)
                .expect("the worker outlives its stream"),
        }
    }

    pub fn is_capturing(&self) -> bool {
        self.captured.lock().is_some()
    }

    pub fn fence(&self) -> Result<Passed> {
        if self.is_capturing() {
            return Err(Error::invalid(
                "a stream cannot be waited for while it is captured",
            ));
        }
        let passed = Passed::default();
        self.send(Command::Fence(passed.clone()));
        Ok(passed)
    }
}

impl Queue for Handle {
    fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn has_own_capture(&self) -> bool {
        self.is_capturing()
    }

    fn begin_capture(&self) -> Result<()> {
        match &mut *self.captured.lock() {
            Some(_) => return Err(Error::invalid("this stream is being captured already")),
            captured => *captured = Some(Vec::new()),
        }
        Ok(())
    }

    fn end_capture(&self) -> Result<Box<dyn Recording>> {
        Ok(Box::new(self.captured.lock().take().unwrap_or_default()))
    }
}

impl Recording for Vec<Command> {
    unsafe fn replay(&self, queue: &dyn Queue) -> Result<()> {
        let stream = downcast::<Handle>(queue)?;
        self.iter()
            .cloned()
            .for_each(|command| stream.send(command));
        Ok(())
    }
}

impl Passed {
    fn is_set(&self) -> Result<bool> {
        self.0
            .get()
            .cloned()
            .transpose()
            .map(|passed| passed.is_some())
    }
}

/// The fences before and after.
impl Span for [Passed; 2] {
    fn has_begun(&self) -> Result<bool> {
        self[0].is_set()
    }

    fn has_ended(&self) -> Result<bool> {
        self[1].is_set()
    }
}
