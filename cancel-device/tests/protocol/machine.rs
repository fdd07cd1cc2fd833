//! A GPU of loom's threads.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use cancel_device::control::{BlockWords, Launch};
use cancel_device::sys::{Access, Counters, Dim, Locals, Machine, Meeting};
use loom::sync::atomic::{AtomicU32, Ordering, fence};

use crate::memory::{Cache, Words};

/// In a thread's trail: it has left. Below that, each meeting has a bit for its arrival and one for its vote.
const GONE: u32 = 1 << 31;
/// So much time passes at each look that every stamp is old.
const NANOS_PER_LOOK: u32 = 1_000_000;

/// So many pass between launches that no look at the signal lasts into the next.
pub const TICKS_PER_LAUNCH: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Returned,
    Cut,
}

pub struct Block {
    pub number: u32,
    /// The numbers of the threads that run. Any other below the last has returned.
    pub threads: &'static [u32],
    pub global: Rc<Words>,
    pub cache: Cache,
    /// Which of the job's launches it belongs to. Each starts long after the one before.
    pub launch: u32,
    /// Its cached copies of global words.
    pub near: Words,
    /// Its words in shared memory, and their address or null.
    pub shared: Words,
    pub words: *mut BlockWords,
    /// Whether a warp of it finds all its lanes at a poll.
    pub is_converged: bool,
    pub trails: Vec<AtomicU32>,
}

pub struct Thread {
    block: Rc<Block>,
    /// Among the block's `threads`.
    index: usize,
    trail: Cell<u32>,
    meetings: Cell<u32>,
    nanos: Cell<u32>,
    has_given_way: Cell<bool>,
    locals: Locals,
}

loom::thread_local! {
    static THREAD: RefCell<Option<Rc<Thread>>> = RefCell::new(None);
}

fn current() -> Rc<Thread> {
    THREAD
        .with(|thread| thread.borrow().clone())
        .expect("the host runs no GPU code")
}

/// Runs `kernel` as a thread of `block`.
pub fn run(block: Rc<Block>, index: usize, launch: Launch, kernel: impl FnOnce()) -> Fate {
    let [trail, meetings, nanos] = [0, 0, block.launch * 100 * NANOS_PER_LOOK].map(Cell::new);
    let thread = Rc::new(Thread {
        has_given_way: Cell::new(false),
        locals: Locals {
            launch,
            block: block.words,
            strip: 1,
            counters: Counters::default(),
        },
        block,
        index,
        trail,
        meetings,
        nanos,
    });
    THREAD.with(|current| current.replace(Some(thread.clone())));
    let fate = match catch_unwind(AssertUnwindSafe(kernel)) {
        Ok(()) => Fate::Returned,
        Err(panic) if panic.is::<Fate>() => Fate::Cut,
        Err(panic) => resume_unwind(panic),
    };
    // An exit releases those who wait, and orders no memory.
    thread.leave_trail(GONE);
    THREAD.with(RefCell::take);
    fate
}

/// Waits until the block's first thread has left, which orders no memory.
pub fn outlast_first_thread() {
    current().block.follow(0, GONE);
}

impl Block {
    /// The thread's trail, once that has one of `bits`.
    fn follow(&self, index: usize, bits: u32) -> u32 {
        loop {
            let trail = self.trails[index].load(Ordering::Relaxed);
            if trail & bits != 0 {
                return trail;
            }
            loom::thread::yield_now();
        }
    }
}

impl Thread {
    fn number(&self) -> u32 {
        self.block.threads[self.index]
    }

    fn leave_trail(&self, bits: u32) {
        self.trail.update(|trail| trail | bits);
        self.block.trails[self.index].store(self.trail.get(), Ordering::Relaxed);
    }

    /// Waits for the others that are `members`, and gives the lanes of all who voted yes.
    fn vote(&self, yes: bool, is_member: impl Fn(u32) -> bool) -> Vec<u32> {
        let threads = self.block.threads;
        let others = (0..threads.len()).filter(|&at| at != self.index && is_member(threads[at]));
        let mut lanes = Vec::from_iter(yes.then_some(self.number() % 32));
        // A block has at most two threads, so they count the same meetings.
        for other in others {
            let arrived = 1 << (2 * self.meetings.replace(self.meetings.get() + 1));
            self.leave_trail(arrived | if yes { arrived << 1 } else { 0 });
            if self.block.follow(other, arrived | GONE) & arrived << 1 != 0 {
                lanes.push(threads[other] % 32);
            }
        }
        lanes
    }
}

/// Acts for whichever of loom's threads is running, as they all share one host thread.
pub struct Gpu;

impl Machine for Gpu {
    unsafe fn access(&self, word: *mut u32, access: Access) -> u32 {
        let block = &current().block;
        let is_cached = block.cache != Cache::Fresh && block.near.has(word);
        match access {
            Access::LoadNear if is_cached => block.near.access(word, access),
            _ if block.shared.has(word) => block.shared.access(word, access),
            Access::Store(_) if is_cached => {
                block.near.access(word, access);
                block.global.access(word, access)
            }
            _ => block.global.access(word, access),
        }
    }

    fn fence(&self) {
        fence(Ordering::AcqRel);
    }

    fn ticks(&self) -> u32 {
        current().block.launch * TICKS_PER_LAUNCH
    }

    fn nanos(&self) -> u32 {
        let nanos = &current().nanos;
        nanos.update(|nanos| nanos + NANOS_PER_LOOK);
        nanos.get()
    }

    fn dim(&self, dim: Dim) -> [u32; 3] {
        let thread = current();
        match dim {
            Dim::Thread => [thread.number(), 0, 0],
            Dim::Block => [thread.block.number, 0, 0],
            Dim::BlockSize => [thread.block.threads.iter().max().unwrap() + 1, 1, 1],
            Dim::GridSize => [4, 1, 1],
        }
    }

    fn meet(&self, meeting: Meeting, value: u32, _: u32) -> u32 {
        let thread = current();
        match meeting {
            Meeting::Barrier { .. } => {
                fence(Ordering::Release);
                let count = thread.vote(value != 0, |_| true).len();
                fence(Ordering::Acquire);
                count as u32
            }
            // A vote orders no memory.
            Meeting::Ballot(mask) => {
                let is_member = |other: u32| {
                    other / 32 == thread.number() / 32 && mask >> (other % 32) & 1 == 1
                };
                thread
                    .vote(value != 0, is_member)
                    .iter()
                    .map(|lane| 1 << lane)
                    .sum()
            }
            Meeting::Shuffle(_) => unreachable!("the protocol has no shuffle"),
        }
    }

    fn is_converged(&self) -> bool {
        current().block.is_converged
    }

    fn locals(&self) -> &Locals {
        // `run` holds the thread until its kernel has ended.
        unsafe { &(*Rc::as_ptr(&current())).locals }
    }

    fn injects_stop(&self) -> bool {
        false
    }

    /// After a yield loom shows no stale values, so only a thread that has begun to spin yields.
    fn give_way(&self) {
        if current().has_given_way.replace(true) {
            loom::thread::yield_now();
        }
    }

    fn exit(&self) -> ! {
        resume_unwind(Box::new(Fate::Cut))
    }

    fn trap(&self) -> ! {
        unreachable!("no kernel here aborts")
    }
}
