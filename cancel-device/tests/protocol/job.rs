//! The host's side of a model.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use cancel_device::control::{BlockWords, DeviceWords, HostRecord, Launch, Pace, Sample, Status};
use cancel_device::sys::registry::{Args, Entry, inventory};
use cancel_device::sys::{Access, with_machine};
use loom::sync::atomic::AtomicU32;
use loom::thread::JoinHandle;

use crate::machine::{self, Block, Fate, Gpu, TICKS_PER_LAUNCH};
use crate::memory::{Cache, Words};

const EPOCH: u32 = 7;
/// Unwinding needs more than loom's default.
const STACK: usize = 1 << 14;

/// The name of a `#[cancellable]` kernel that has no parameters.
pub type Kernel = &'static str;

/// Runs `model` under every schedule with up to so many preemptions, and returns all that it returned.
pub fn explore<T: Ord + Send + 'static>(
    preemptions: usize,
    model: impl Fn(&Job) -> T + Send + Sync + 'static,
) -> BTreeSet<T> {
    let (model, results) = (Arc::new(model), Arc::new(Mutex::new(BTreeSet::new())));
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    let caches = [Cache::Stale, Cache::Fresh].into_iter();
    for (cache, is_converged) in caches.flat_map(|cache| [(cache, true), (cache, false)]) {
        let (model, results) = (model.clone(), results.clone());
        let once = move || {
            let result = model(&Job::new(cache, is_converged));
            results.lock().unwrap().insert(result);
        };
        with_machine(&Gpu, || builder.check(once));
    }
    std::mem::take(&mut results.lock().unwrap())
}

struct Control {
    device: DeviceWords,
    host: HostRecord,
    block: BlockWords,
}

pub struct Job {
    /// Only the verdicts, which are written as plain memory, are really there.
    control: *mut Control,
    words: Rc<Words>,
    cache: Cache,
    is_converged: bool,
}

macro_rules! word {
    ($job:expr, $($field:tt)+) => { unsafe { &raw mut (*$job.control).$($field)+ } };
}

pub struct Running(Vec<JoinHandle<Fate>>);

impl Running {
    /// The fate of each thread, block by block. The end of a launch makes all its writes visible.
    pub fn wait(self) -> Vec<Fate> {
        self.0
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    }
}

impl Job {
    fn new(cache: Cache, is_converged: bool) -> Self {
        let mut job = Self {
            control: Box::into_raw(Box::new(unsafe { std::mem::zeroed() })),
            words: Rc::default(),
            cache,
            is_converged,
        };
        let flags = |start: *mut u32, end: *mut u32| {
            (0..)
                .map(move |n| start.wrapping_add(n))
                .take_while(move |&word| word <= end)
        };
        let device = flags(word!(job, device.cut_claim), word!(job, device.step));
        let host = flags(word!(job, host.status.cut), word!(job, host.status.steps));
        let all = device.chain(host).chain([
            word!(job, host.signal),
            word!(job, device.rung),
            word!(job, device.stopped),
            word!(job, device.relay_due),
        ]);
        job.words = Rc::new(Words::new(all.map(|word| (word, 0))));
        job
    }

    fn read(&self, word: *mut u32) -> u32 {
        self.words.access(word, Access::Load)
    }

    /// Starts `kernel` on blocks of the given threads.
    pub fn launch(&self, kernel: Kernel, blocks: &[&'static [u32]]) -> Running {
        self.launch_step(1, kernel, blocks)
    }

    /// As [`Self::launch`], for the job's `step`th kernel that stops between launches.
    pub fn launch_step(&self, step: u32, kernel: Kernel, blocks: &[&'static [u32]]) -> Running {
        let entry = inventory::iter::<Entry>()
            .find(|it| it.name == kernel)
            .unwrap();
        let launch = Launch {
            device: word!(self, device),
            host: word!(self, host),
            epoch: EPOCH,
            options: entry.options,
            pace: Pace {
                sample: if step == 1 {
                    Sample::NONE
                } else {
                    Sample::FIRST_BLOCK
                },
                ..Launch::NONE.pace
            },
            // The host has looked at the signal just before the first.
            trusted_until: TICKS_PER_LAUNCH + 1,
            step_ticket: 2 * step,
            step_count: step,
            ..Launch::NONE
        };
        let near = [word!(self, device.rung), word!(self, device.stopped)]
            .map(|word| (word, self.read(word)));
        // Shared memory starts with whatever was there.
        let shared =
            [word!(self, block.cut), word!(self, block.polled_at)].map(|word| (word, 0xa5a5));
        let words = if entry.options.is_empty() {
            std::ptr::null_mut()
        } else {
            word!(self, block)
        };
        let blocks = Vec::from_iter((0..).zip(blocks).map(|(number, &threads)| {
            Rc::new(Block {
                number,
                threads,
                global: self.words.clone(),
                cache: self.cache,
                launch: step,
                near: Words::new(near),
                shared: Words::new(shared),
                words,
                is_converged: self.is_converged,
                trails: threads.iter().map(|_| AtomicU32::new(0)).collect(),
            })
        }));
        let threads = blocks
            .iter()
            .flat_map(|block| (0..block.threads.len()).map(|at| (block.clone(), at)));
        let spawn = |(block, at)| {
            let thread = Unsent((block, at));
            let run = move || {
                let (block, at) = thread.take();
                machine::run(block, at, launch, || unsafe { (entry.run)(&mut Args(&[])) })
            };
            loom::thread::Builder::new()
                .stack_size(STACK)
                .spawn(run)
                .unwrap()
        };
        Running(threads.map(spawn).collect())
    }

    pub fn cancel(&self) {
        self.words
            .access(word!(self, host.signal), Access::Store(1));
    }

    /// The copy of the signal that the doorbell writes, which an SM's cache may never show.
    pub fn ring(&self) {
        self.words
            .access(word!(self, device.rung), Access::Store(EPOCH));
    }

    /// The status, once the launches have ended. The device's word must agree with it.
    pub fn status(&self) -> Status {
        let status = Status {
            cut: self.read(word!(self, host.status.cut)),
            found: self.read(word!(self, host.status.found)),
            failed: self.read(word!(self, host.status.failed)),
            steps: self.read(word!(self, host.status.steps)),
            ..Status::default()
        };
        assert_eq!(
            self.read(word!(self, device.stopped)) == EPOCH,
            status.cut != 0
        );
        status
    }

    /// The value found and the failure's code and block. No more than one thread may have written each.
    pub fn verdicts(&self) -> (Option<[u32; 2]>, Option<[u32; 2]>) {
        let is_set = |flag| {
            let writes = self.words.writes.borrow();
            let writers = writes.iter().filter(|&&(word, _)| word == flag).count();
            assert!(writers <= 1, "{writers} threads won one claim");
            writers == 1
        };
        let verdicts = unsafe { &(*self.control).host.verdicts };
        let value = bytemuck::pod_read_unaligned(&verdicts.value.0[..8]);
        let failure = [verdicts.failure.code, verdicts.failure.block[0]];
        (
            is_set(word!(self, host.status.found)).then_some(value),
            is_set(word!(self, host.status.failed)).then_some(failure),
        )
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        drop(unsafe { Box::from_raw(self.control) });
    }
}

/// loom runs all its threads on one host thread, so nothing is really sent.
struct Unsent<T>(T);

unsafe impl<T> Send for Unsent<T> {}

impl<T> Unsent<T> {
    fn take(self) -> T {
        self.0
    }
}
