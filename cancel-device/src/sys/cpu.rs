//! The primitives on a CPU, where a [`Machine`] plays the GPU.
//!
//! A function that takes a pointer is safe to call if that points to a live, aligned word.

#![allow(clippy::missing_safety_doc)]

use core::cell::Cell;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use self::dim::Dim;
use crate::control::{BlockWords, Launch, field};

#[path = "dim.rs"]
mod dim;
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

/// What `cancel-ptx` would give a thread, in its parameters and registers.
pub struct Locals {
    /// [`Launch::NONE`] in a plain kernel.
    pub launch: Launch,
    pub block: *mut BlockWords,
    /// How many loop heads the thread passes between two polls.
    pub strip: u32,
    pub counters: Counters,
}

/// What a thread counts as it runs. All start at zero.
#[derive(Default)]
pub struct Counters {
    pub(crate) no_poll_depth: Cell<u32>,
    pub(crate) heads_since_poll: Cell<u32>,
    /// The same for the loops under `every`.
    pub(crate) counted_heads_since_poll: Cell<u32>,
    pub(crate) barriers: Cell<u32>,
}

/// The GPU, as the current thread sees it.
pub trait Machine {
    /// Performs `access` atomically, and returns the word's earlier value.
    unsafe fn access(&self, word: *mut u32, access: Access) -> u32;
    /// Orders this thread's accesses.
    fn fence(&self);
    /// A clock that all threads share.
    fn nanos(&self) -> u32;
    /// A much slower one.
    fn ticks(&self) -> u32;
    fn dim(&self, dim: Dim) -> [u32; 3];
    /// Waits for the others. Returns the count, the ballot, or the `value` of lane `from`.
    fn meet(&self, meeting: Meeting, value: u32, from: u32) -> u32;
    /// Whether the thread should act as if all lanes of its warp were with it.
    fn is_converged(&self) -> bool;
    fn locals(&self) -> &Locals;
    /// Counts a poll, and tells whether a test wants the job stopped at it.
    fn injects_stop(&self) -> bool;
    /// Lets other threads run.
    fn give_way(&self);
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

/// `None` in plain CPU code.
#[inline]
pub(crate) fn current<'a>() -> Option<&'a dyn Machine> {
    // SAFETY: it lives as long as the GPU thread, and callers use it only during one primitive.
    CURRENT.get().map(|machine| unsafe { &*machine })
}

#[track_caller]
pub(crate) fn machine<'a>() -> &'a dyn Machine {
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

pub unsafe fn load_polled_at(block: *mut BlockWords) -> u32 {
    // SAFETY: the caller's promise.
    unsafe { load(field!(block, BlockWords.polled_at)) }
}

pub unsafe fn store_polled_at(block: *mut BlockWords, time: u32) {
    // SAFETY: the caller's promise.
    unsafe { store(field!(block, BlockWords.polled_at), time) };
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
    store_host(value) = Store;
    store_block(value) = Swap;
    add(value) = Add;
    and(value) = And;
    or(value) = Or;
}

pub unsafe fn load_near_pair(words: *mut u32) -> [u32; 2] {
    // SAFETY: the caller's promise.
    unsafe { [load_near(words), load_near(words.add(1))] }
}

pub unsafe fn refresh(word: *mut u32) {
    // SAFETY: the caller's promise.
    unsafe { or(word, 0) };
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

pub fn nanos() -> u32 {
    machine().nanos()
}

pub use self::nanos as clock;

pub fn ticks() -> u32 {
    machine().ticks()
}

pub fn dim(dim: Dim) -> [u32; 3] {
    machine().dim(dim)
}

pub fn lane() -> u32 {
    let ([x, y, z], [width, height, _]) = (dim(Dim::Thread), dim(Dim::BlockSize));
    (x + width * (y + height * z)) % 32
}

pub fn lanes_below() -> u32 {
    (1 << lane()) - 1
}

/// Lanes never run together here.
pub fn active_lanes() -> u32 {
    1 << lane()
}

pub fn is_converged() -> bool {
    machine().is_converged()
}

pub fn ballot(mask: u32, vote: bool) -> u32 {
    machine().meet(Meeting::Ballot(mask), vote.into(), 0)
}

pub fn shuffle(mask: u32, value: u32, from: u32) -> u32 {
    machine().meet(Meeting::Shuffle(mask), value, from)
}

pub fn sync_warp(mask: u32) {
    ballot(mask, true);
}

pub fn barrier() {
    machine().meet(Meeting::Barrier { counts: false }, 0, 0);
}

pub fn barrier_count(vote: bool) -> u32 {
    machine().meet(Meeting::Barrier { counts: true }, vote.into(), 0)
}

pub use self::barrier_count as barrier_count_unaligned;

pub fn exit() -> ! {
    machine().exit()
}

pub fn trap() -> ! {
    machine().trap()
}

pub fn injects_stop() -> bool {
    machine().injects_stop()
}

pub fn give_way() {
    machine().give_way();
}

pub use self::give_way as sleep;

/// A hint for ptxas, of which there is no need here.
pub fn keep_rolled() {}

pub use core::convert::identity as opaque;
