//! Kernels for the host tests. A `word` or `marks` is host memory that the test reads meanwhile.

#![allow(clippy::undocumented_unsafe_blocks, clippy::missing_safety_doc)]

use cancel_device::{abort, cancellable, fail, finish, grid_stride, progress};
use kernel_prelude::{atomic_add, kernel, thread};

/// What a `word` holds in turn.
pub const STARTED: u32 = 1;
pub const RELEASED: u32 = 2;
pub const ENDED: u32 = 3;

/// Stands for no thread, launch or code.
pub const NOBODY: u32 = u32::MAX;

/// The block and the thread of [`host_give_up`] that fail or abort.
pub const CULPRIT: [[u32; 3]; 2] = [[1, 1, 0], [3, 1, 0]];

#[inline(always)]
pub fn mix(state: u32, with: u32) -> u32 {
    (state ^ state >> 7)
        .wrapping_mul(0x2c1b_3c6d)
        .wrapping_add(with)
}

#[kernel]
pub unsafe fn host_plain(word: *mut u32) {
    unsafe { word.write_volatile(ENDED) };
}

#[kernel]
pub unsafe fn host_plain_deaf(word: *mut u32) {
    unsafe { word.write_volatile(STARTED) };
    while unsafe { word.read_volatile() } != RELEASED {}
}

#[cancellable]
#[kernel]
pub unsafe fn host_endless(word: *mut u32) {
    if thread::index_1d() == 0 {
        unsafe { word.write_volatile(STARTED) };
    }
    #[allow(clippy::empty_loop)]
    loop {}
}

/// Ignores any cancel until the host releases it. Then it fails with `code`, if that is one.
#[cancellable]
#[kernel]
pub unsafe fn host_deaf(word: *mut u32, code: u32) {
    unsafe { word.write_volatile(STARTED) };
    #[no_poll]
    while unsafe { word.read_volatile() } != RELEASED {}
    unsafe { word.write_volatile(ENDED) };
    if code != NOBODY {
        fail!(code);
    }
}

/// Each thread works, and marks its word with `tag` when no poll can cut it any more. Then one
/// finishes with `tag` and one fails with it. `marks` has two words for each thread.
#[cancellable(result = u32)]
#[kernel]
pub unsafe fn host_work(work: u32, finisher: u32, failer: u32, tag: u32, marks: *mut u32) {
    let me = thread::index_1d();
    let mut state = me;
    for i in 0..work {
        state = mix(state, i);
    }
    unsafe {
        marks.add(2 * me as usize).write_volatile(tag);
        marks.add(2 * me as usize + 1).write_volatile(state);
    }
    if me == finisher {
        finish!(tag);
    }
    if me == failer {
        fail!(tag);
    }
}

/// Counts the threads of launch `number`, and finishes if that is the `last`.
#[cancellable(result = u32)]
#[kernel]
pub unsafe fn host_iterate(number: u32, last: u32, counts: *mut u32) {
    unsafe { atomic_add(counts.add(number as usize), 1) };
    if number == last && thread::index_1d() == 0 {
        finish!(number);
    }
}

/// With a `step` of 32, one lane leaves the loop and finishes. The others never leave it.
#[cancellable(result = u32)]
#[kernel]
pub unsafe fn host_lone_finder(wanted: u32, step: u32) {
    let mut state = thread::index_1d();
    while state != wanted {
        state = (state + step) % 4096;
    }
    finish!(state);
}

/// A value whose every word tells which thread made it.
#[inline(always)]
pub fn signed<const WORDS: usize>(thread: u32, salt: u32) -> [u32; WORDS] {
    let mut value = [thread; WORDS];
    let mut at = 1;
    while at < WORDS {
        value[at] = mix(value[at - 1], salt);
        at += 1;
    }
    value
}

#[cancellable(result = [u32; 16])]
#[kernel]
pub unsafe fn host_all_finish(salt: u32) {
    finish!(signed::<16>(thread::index_1d(), salt));
}

#[cancellable(result = [u32; 1024])]
#[kernel]
pub unsafe fn host_all_finish_large(salt: u32) {
    finish!(signed::<1024>(thread::index_1d(), salt));
}

/// The first thread finishes after its `work`. Copying the value takes long enough to meet a cancel.
#[cancellable(result = [u32; 1024])]
#[kernel]
pub unsafe fn host_finish_large_after(work: u32, value: *const [u32; 1024], state: *mut u32) {
    let mut mixed = 0;
    for i in 0..work {
        mixed = mix(mixed, i);
    }
    unsafe { state.write_volatile(mixed) };
    finish!(unsafe { *value });
}

#[cancellable]
#[kernel]
pub unsafe fn host_bare_finish() {
    finish!();
}

/// One thread fails or aborts. If it aborts, the others wait for `word` where they cannot poll.
#[cancellable]
#[kernel]
pub unsafe fn host_give_up(code: u32, aborts: u32, word: *mut u32) {
    let [block, place] = CULPRIT;
    let is_culprit = thread::block_idx_x() == block[0]
        && thread::block_idx_y() == block[1]
        && thread::thread_idx_x() == place[0]
        && thread::thread_idx_y() == place[1];
    if is_culprit && aborts != 0 {
        abort!(code);
    }
    if is_culprit {
        fail!(code);
    }
    #[no_poll]
    while aborts != 0 && unsafe { word.read_volatile() } != RELEASED {}
}

/// Panics if `index` is out of bounds.
#[cancellable(result = u32)]
#[kernel]
#[allow(improper_ctypes_definitions)]
pub unsafe fn host_look_up(values: &[u32], index: usize) {
    progress!(1);
    finish!(values[index]);
}

#[cancellable(report)]
#[kernel]
pub unsafe fn host_visit(visits: *mut u32, len: usize) {
    for i in grid_stride(len) {
        unsafe { atomic_add(visits.add(i), 1) };
    }
}

/// Ends only if all its blocks are resident at once.
#[cancellable]
#[kernel]
pub unsafe fn host_roll_call(present: *mut u32) {
    if thread::thread_idx_x() == 0 {
        unsafe { atomic_add(present, 1) };
    }
    while unsafe { present.read_volatile() } < thread::grid_dim_x() {}
}

/// Fifty values that all depend on each other, so each takes a register.
#[derive(Clone, Copy)]
pub struct Crowd([[u32; 5]; 10]);

macro_rules! for_each_member {
    ($row:ident, $column:ident => $body:expr) => {
        for_each_member!($row in [0 1 2 3 4 5 6 7 8 9] {
            for_each_member!($column in [0 1 2 3 4] { $body })
        })
    };
    ($name:ident in [$($value:literal)*] $body:block) => {{
        $({ let $name: usize = $value; $body })*
    }};
}

impl Crowd {
    #[inline(always)]
    pub fn new(seed: u32) -> Self {
        let mut crowd = Self([[0; 5]; 10]);
        crowd.stir(seed);
        crowd
    }

    /// Returns a value that depends on all.
    #[inline(always)]
    pub fn stir(&mut self, mut carry: u32) -> u32 {
        for_each_member!(row, column => {
            carry = mix(self.0[row][column], carry);
            self.0[row][column] = carry;
        });
        carry
    }
}

/// Without its polls, it needs nearly all the registers that a block of 1024 threads has.
#[cancellable]
#[kernel]
pub unsafe fn host_crowded(rounds: u32, out: *mut u32) {
    let me = thread::index_1d();
    let mut crowd = Crowd::new(me);
    let mut carry = 0;
    for _ in 0..rounds {
        carry = crowd.stir(carry);
    }
    unsafe { *out.add(me as usize) = carry };
}

#[cancellable]
#[kernel]
pub unsafe fn host_count(number: u32, counts: *mut u32) {
    unsafe { atomic_add(counts.add(number as usize), 1) };
}
