//! One GPU thread, and the machine that it sees.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst, fence};

use cancel_device::control::BlockWords;
use cancel_device::sys::{Access, Counters, Dim, Locals, Machine, Meeting, with_machine};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::grid::Grid;
use super::{Fault, StopAt};

const STACK_BYTES: usize = 512 << 10;
/// How much time passes at each look at the shared clock.
const NANOS_PER_LOOK: u32 = 500;

/// What the threads of a block share.
pub struct Sm {
    pub grid: Rc<Grid>,
    pub block: u64,
    pub words: UnsafeCell<BlockWords>,
    /// What near loads have seen. Only the block's own writes change it, as in a cache.
    pub cache: RefCell<Vec<(*mut u32, u32)>>,
}

/// A thread's part in a meeting.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub meeting: Meeting,
    pub value: u32,
    pub from: u32,
}

/// Why a thread has stopped running.
pub enum Pause {
    GivesWay,
    Meets(Arrival),
    /// It returned, or was cut.
    Gone,
    Trapped,
}

pub struct Thread {
    view: Rc<View>,
    /// `None` only while it is dropped.
    coroutine: Option<Coroutine<u32, Pause, ()>>,
}

struct View {
    sm: Rc<Sm>,
    number: u32,
    yielder: Cell<*const Yielder<u32, Pause>>,
    locals: Locals,
    polls: Cell<u32>,
    /// Its launch has failed, and it is only resumed to run its destructors.
    must_unwind: Cell<bool>,
}

impl Thread {
    pub fn new(sm: &Rc<Sm>, number: u32) -> Result<Self, Fault> {
        let yielder = Cell::new(std::ptr::null());
        let view = Rc::new(View {
            sm: sm.clone(),
            number,
            yielder,
            locals: Locals {
                launch: sm.grid.hidden,
                block: sm.words.get(),
                strip: sm.grid.settings.strip,
                counters: Counters::default(),
            },
            polls: 0.into(),
            must_unwind: false.into(),
        });
        let stack = sm.grid.stacks.borrow_mut().pop();
        let stack = stack.map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
        let stack = stack.map_err(|_| Fault::NoRoom)?;
        // A cut thread's stack is dropped without unwinding, so it must own nothing.
        let borrowed = Rc::as_ptr(&view);
        let coroutine = Coroutine::with_stack(stack, move |yielder: &Yielder<u32, Pause>, _| {
            // SAFETY: the `Thread` holds the view for as long as it can resume this.
            let view = unsafe { &*borrowed };
            view.yielder.set(yielder);
            (view.sm.grid.body)();
        });
        Ok(Self {
            view,
            coroutine: Some(coroutine),
        })
    }

    /// Runs it until it pauses. `reply` is the result of the meeting that it waited at.
    pub fn resume(&mut self, reply: u32) -> Result<Pause, Fault> {
        let coroutine = self
            .coroutine
            .as_mut()
            .expect("a live thread has its coroutine");
        match with_machine(&*self.view, || {
            catch_unwind(AssertUnwindSafe(|| coroutine.resume(reply)))
        }) {
            Ok(CoroutineResult::Yield(pause)) => Ok(pause),
            Ok(CoroutineResult::Return(())) => Ok(Pause::Gone),
            Err(panic) => {
                let text = panic.downcast_ref::<&str>().copied();
                let text = text.or(panic.downcast_ref::<String>().map(String::as_str));
                Err(Fault::Panic(text.unwrap_or("no message").into()))
            }
        }
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        // Safe code can start a plain launch, and lend its stack to other host threads.
        let is_plain = self.view.locals.launch.device.is_null();
        let is_paused = |thread: &Self| {
            thread
                .coroutine
                .as_ref()
                .is_some_and(|it| it.started() && !it.done())
        };
        if is_plain && is_paused(self) && cfg!(panic = "unwind") {
            self.view.must_unwind.set(true);
            let _ = self.resume(0);
        }
        if is_plain && is_paused(self) {
            std::mem::forget((self.coroutine.take(), self.view.clone()));
        }
        let Some(mut coroutine) = self.coroutine.take() else {
            return;
        };
        // SAFETY: a kernel's destructors do not run on a GPU either, and nothing points into its stack.
        unsafe { coroutine.force_reset() };
        self.view
            .sm
            .grid
            .stacks
            .borrow_mut()
            .push(coroutine.into_stack());
    }
}

impl View {
    fn pause(&self, why: Pause) -> u32 {
        // SAFETY: only the thread itself calls this, and its yielder lives as long as it runs.
        let reply = unsafe { &*self.yielder.get() }.suspend(why);
        if self.must_unwind.get() && !std::thread::panicking() {
            resume_unwind(Box::new(()));
        }
        reply
    }
}

impl Machine for View {
    unsafe fn access(&self, word: *mut u32, access: Access) -> u32 {
        self.give_way();
        let mut cache = self.sm.cache.borrow_mut();
        // SAFETY: the caller's promise.
        let atomic = unsafe { AtomicU32::from_ptr(word) };
        let before = match access {
            Access::Load => return atomic.load(SeqCst),
            Access::LoadNear => {
                if let Some(&(_, value)) = cache.iter().find(|(cached, _)| *cached == word) {
                    return value;
                }
                let value = atomic.load(SeqCst);
                cache.push((word, value));
                return value;
            }
            Access::Store(value) | Access::Swap(value) => atomic.swap(value, SeqCst),
            Access::Cas(old, new) => atomic
                .compare_exchange(old, new, SeqCst, SeqCst)
                .unwrap_or_else(|seen| seen),
            Access::Add(value) => atomic.fetch_add(value, SeqCst),
            Access::And(value) => atomic.fetch_and(value, SeqCst),
            Access::Or(value) => atomic.fetch_or(value, SeqCst),
        };
        cache.retain(|(cached, _)| *cached != word);
        before
    }

    fn fence(&self) {
        fence(SeqCst);
    }

    fn nanos(&self) -> u32 {
        let nanos = &self.sm.grid.nanos;
        nanos.update(|nanos| nanos.wrapping_add(NANOS_PER_LOOK));
        nanos.get()
    }

    fn ticks(&self) -> u32 {
        0
    }

    fn dim(&self, dim: Dim) -> [u32; 3] {
        let size = &self.sm.grid.size;
        match dim {
            Dim::Thread => size.block.index_of(self.number.into()),
            Dim::Block => size.grid.index_of(self.sm.block),
            Dim::BlockSize => size.block.0,
            Dim::GridSize => size.grid.0,
        }
    }

    fn meet(&self, meeting: Meeting, value: u32, from: u32) -> u32 {
        self.pause(Pause::Meets(Arrival {
            meeting,
            value,
            from,
        }))
    }

    fn is_converged(&self) -> bool {
        true
    }

    fn locals(&self) -> &Locals {
        &self.locals
    }

    fn injects_stop(&self) -> bool {
        let grid = &self.sm.grid;
        let poll = self.polls.replace(self.polls.get().wrapping_add(1));
        let here = StopAt {
            launch: grid.launch,
            block: self.sm.block,
            thread: self.number,
            poll,
        };
        if let Some(log) = &grid.log {
            let _ = log.send(here);
        }
        grid.settings.stop_at == Some(here)
    }

    fn give_way(&self) {
        if !self.must_unwind.get() {
            self.pause(Pause::GivesWay);
        }
    }

    fn exit(&self) -> ! {
        self.pause(Pause::Gone);
        unreachable!("a cut thread is not resumed")
    }

    fn trap(&self) -> ! {
        loop {
            self.pause(Pause::Trapped);
        }
    }
}
