//! The primitives on a CPU, where a [`Machine`] plays the GPU.
//!
//! A function that takes a pointer is safe to call if that points to a live, aligned word.

#![allow(clippy::missing_safety_doc)]

use core::cell::Cell;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use crate::grid::Dim;

#[path = "registry.rs"]
pub mod registry;

/// An access to a word of the control block.
#[derive(Clone, Copy, Debug)]
pub enum Access {
    Load,
    /// A load that may be served by the SM's cache.
    LoadNear,
    Store(u32),
    Swap(u32),
    Cas(u32, u32),
    Add(u32),
    And(u32),
    Or(u32),
}

/// A point at which threads wait for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meeting {
    /// A barrier of the block. `counts` tells `barrier.red` from `barrier.sync`.
    Barrier { counts: bool },
    /// A vote among the lanes in the mask.
    Ballot(u32),
    /// A shuffle among the lanes in the mask.
    Shuffle(u32),
}

/// The GPU, as the current thread sees it.
pub trait Machine {
    /// Performs `access` atomically, and returns the word's earlier value.
    unsafe fn access(&self, word: *mut u32, access: Access) -> u32;
    /// Orders this thread's accesses.
    fn fence(&self);
    /// The thread's cycle counter, after it has run this many more iterations.
    fn clock(&self, iterations: u32) -> u32;
    /// A clock that all threads share.
    fn nanos(&self) -> u32;
    fn dim(&self, dim: Dim) -> [u32; 3];
    /// Waits for the others. Returns the count, the ballot, or the `value` of lane `from`.
    /// A meeting that is not `aware` of cuts is in error if a cut thread is missing from it.
    fn meet(&self, meeting: Meeting, aware: bool, value: u32, from: u32) -> u32;
    fn block_word(&self) -> *mut u32;
    /// Counts a poll, and tells whether a test wants the job stopped at it.
    fn injects_stop(&self) -> bool;
    /// Lets other threads run.
    fn breathe(&self);
    /// Ends the thread without running its destructors.
    fn exit(&self) -> !;
    /// Ends the launch.
    fn trap(&self) -> !;
}

std::thread_local! {
    static CURRENT: Cell<Option<*const dyn Machine>> = const { Cell::new(None) };
}

/// Runs `code` with `machine` behind this host thread's primitives.
pub fn with_machine<T>(machine: &(dyn Machine + 'static), code: impl FnOnce() -> T) -> T {
    struct Restore(Option<*const dyn Machine>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let _restore = Restore(CURRENT.replace(Some(machine)));
    code()
}

fn current<'a>() -> Option<&'a dyn Machine> {
    // SAFETY: `with_machine` keeps it borrowed, and callers use it only during one primitive.
    CURRENT.get().map(|machine| unsafe { &*machine })
}

#[track_caller]
fn machine<'a>() -> &'a dyn Machine {
    current().expect("GPU code runs on a CPU only in the CPU executor, `cancel_host::cpu`")
}

macro_rules! accesses {
    ($($name:ident($($arg:ident),*) = $access:ident;)*) => {$(
        pub unsafe fn $name(word: *mut u32 $(, $arg: u32)*) -> u32 {
            // SAFETY: the caller's promise.
            unsafe { machine().access(word, accesses!($access $($arg)*)) }
        }
    )*};
    ($access:ident) => { Access::$access };
    ($access:ident $($arg:ident)+) => { Access::$access($($arg),+) };
}

accesses! {
    load() = Load;
    load_near() = LoadNear;
    load_host() = Load;
    load_block() = Load;
    swap(value) = Swap;
    cas(old, new) = Cas;
    cas_block(old, new) = Cas;
    fetch_add(value) = Add;
    store(value) = Store;
    store_near(value) = Store;
    store_host(value) = Store;
    store_block(value) = Store;
    add(value) = Add;
    and(value) = And;
    or(value) = Or;
}

pub unsafe fn load_pair(words: *mut u32) -> [u32; 2] {
    // SAFETY: the caller's promise.
    unsafe { [load(words), load(words.add(1))] }
}

pub unsafe fn add_count(count: *mut u64, units: u64) {
    // SAFETY: the caller's promise. The count orders nothing.
    unsafe { AtomicU64::from_ptr(count) }.fetch_add(units, Relaxed);
}

pub unsafe fn copy_count(device: *mut u64, host: *mut u64) {
    // SAFETY: the caller's promise. The count orders nothing.
    unsafe { AtomicU64::from_ptr(host).store(AtomicU64::from_ptr(device).load(Relaxed), Relaxed) }
}

pub fn fence_block() {
    machine().fence();
}

pub use self::{fence_block as fence_device, fence_block as fence_host};

pub fn clock(iterations: u32) -> u32 {
    machine().clock(iterations)
}

pub fn nanos() -> u32 {
    machine().nanos()
}

/// Each block has an SM to itself.
pub fn sm() -> u32 {
    crate::grid::block_number()
}

pub fn dim(dim: Dim) -> [u32; 3] {
    machine().dim(dim)
}

pub use self::dim as dim_now;

pub fn lane() -> u32 {
    crate::grid::thread_number() % 32
}

pub fn lanes_below() -> u32 {
    (1 << lane()) - 1
}

/// Lanes never run together here.
pub fn active_lanes() -> u32 {
    1 << lane()
}

pub fn as_warp(answer: bool) -> bool {
    ballot(u32::MAX, answer) != 0
}

pub fn ballot(mask: u32, vote: bool) -> u32 {
    machine().meet(Meeting::Ballot(mask), true, vote.into(), 0)
}

pub fn barrier_count(vote: bool) -> u32 {
    machine().meet(Meeting::Barrier { counts: true }, true, vote.into(), 0)
}

pub fn barrier_settled() {
    user_barrier(None);
}

pub fn user_barrier(vote: Option<bool>) -> u32 {
    let barrier = Meeting::Barrier {
        counts: vote.is_some(),
    };
    machine().meet(barrier, false, (vote == Some(true)).into(), 0)
}

pub fn user_ballot(mask: u32, vote: bool) -> u32 {
    machine().meet(Meeting::Ballot(mask), false, vote.into(), 0)
}

pub fn user_shuffle(mask: u32, value: u32, from: u32) -> u32 {
    machine().meet(Meeting::Shuffle(mask), false, value, from)
}

pub fn user_sync_warp(mask: u32) {
    user_ballot(mask, true);
}

pub fn block_word() -> *mut u32 {
    machine().block_word()
}

pub fn exit() -> ! {
    machine().exit()
}

pub fn trap() -> ! {
    machine().trap()
}

pub fn injects_stop() -> bool {
    machine().injects_stop()
}

/// Also called by helpers that run as plain CPU code, with no machine.
#[inline]
pub fn breathe() {
    if let Some(machine) = current() {
        machine.breathe();
    }
}

pub use self::breathe as sleep;

// These write hints into the PTX, and there is none here.
pub fn keep_rolled() {}
pub fn rarely() {}

pub fn unhoisted<T>(pointer: *mut T) -> *mut T {
    pointer
}
pub fn mark<const MARK: u32>() {}
pub fn declare<R, const OPTIONS: u32>() {
    // Checks the size of `R` at compile time.
    let _ = const { crate::signature::TypeTag::new::<R>("") };
}
