//! The places at which a kernel needs its job. On a GPU each is a *mark*, which `cancel-ptx`
//! replaces with the real code.
//!
//! A mark is two instructions. The first writes two constants to a register with a reserved name, so
//! it survives any tool that keeps the PTX's meaning. The second sets the mark's result to zero, so a
//! plain kernel that shares the function is not affected.

use core::arch::asm;
use core::ptr::null_mut;

use crate::control::{Launch, PROTOCOL};
use crate::stop::{Link, NO_JOB};
use crate::sys;
use crate::type_tag::TypeTag;

/// The text of the mark `$name`. Its operands are its result, of so many bits, and its constants.
macro_rules! text {
    ($name:literal, $bits:literal) => {
        concat!(
            "{{ .reg .b32 __cancel_mark_",
            $name,
            "; add.u32 __cancel_mark_",
            $name,
            ", {1}, {2}; ",
            "mov.u",
            $bits,
            " {0}, 0; }}"
        )
    };
}

/// Writes the mark `$name` with two constants, and gives its result.
macro_rules! mark {
    ($name:literal $(, $options:ident)?) => { mark!($name, [0, 0] $(, $options)?) };
    ($name:literal, [$first:expr, $second:expr] $(, $options:ident)?) => {{
        let result: u32;
        // SAFETY: it writes only its result.
        unsafe {
            asm!(text!($name, 32), out(reg32) result, const $first, const $second, options(nostack $(, $options)?));
        }
        result
    }};
}

/// Writes the kernel's signature into its PTX.
#[inline(always)]
pub fn enter<R, const OPTIONS: u32>() {
    const fn name<R>(index: usize) -> u32 {
        TypeTag::new::<R>(core::any::type_name::<R>()).word(index)
    }
    macro_rules! name {
        ($($index:literal)*) => { $(mark!("result_name", [$index, name::<R>($index)], nomem);)* };
    }
    mark!("kernel", [PROTOCOL, OPTIONS], nomem);
    mark!("result_size", [size_of::<R>(), 0], nomem);
    name!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
}

/// A handle can outlive its kernel, so this checks that the thread has a job.
#[inline(always)]
pub fn link<'a>() -> Link<'a> {
    let launch: u64;
    // SAFETY: it writes only its result.
    unsafe {
        asm!(text!("launch", 64), out(reg64) launch, const 0, const 0, options(nomem, nostack));
    }
    // SAFETY: `cancel-ptx` makes that the address of the kernel's hidden parameter. It stays null in a
    // plain kernel.
    unsafe {
        Link::new(
            (launch as *const Launch).as_ref().expect(NO_JOB),
            null_mut(),
        )
    }
}

/// The optimiser sees a loop as it was written. `cancel-ptx` finds it in the PTX.
#[inline(always)]
pub fn loop_head() {}

/// Makes the optimiser finish the stores before this, though it does not know that the thread may be
/// cut afterwards. It is an exit that is never taken, and `cancel-ptx` removes it.
#[inline(always)]
pub fn keep_stores() {
    if mark!("false", nomem) != 0 {
        loop {
            mark!("unreachable");
        }
    }
}

#[inline(always)]
pub fn begin_no_poll() {
    mark!("begin_no_poll");
}

#[inline(always)]
pub fn end_no_poll() {
    mark!("end_no_poll");
}

#[inline(always)]
pub fn must_leave<const DEPTH: u32, const EVERY: u32>() -> bool {
    mark!("poll", [DEPTH, EVERY]) != 0
}

/// Empty: `cancel-ptx` finds a loop's barriers in the PTX, so the thread need not watch for them.
pub struct LoopHistory;

impl LoopHistory {
    #[inline(always)]
    pub fn new() -> Self {
        Self
    }

    #[inline(always)]
    pub fn must_save<const DEPTH: u32, const EVERY: u32, const CUT_BY: u32>(&mut self) -> bool {
        mark!("on_cut", [DEPTH << 2 | CUT_BY, EVERY]) != 0
    }
}

/// It is a loop, since the optimiser deletes stores through `&mut` before code that it knows never
/// to return.
#[inline(always)]
pub fn leave() -> ! {
    loop {
        mark!("leave");
    }
}

#[inline(always)]
pub fn note_progress() {
    mark!("progress", nomem);
}

#[inline(always)]
pub fn note_verdict() {
    mark!("verdict", nomem);
}

#[inline(always)]
pub fn note_saving() {
    mark!("saving");
}

/// `cancel-ptx` makes every barrier safe, so this is a plain one. With a vote, it counts the votes.
#[inline(always)]
pub fn barrier(vote: Option<bool>) -> u32 {
    match vote {
        Some(vote) => sys::barrier_count(vote),
        None => {
            sys::barrier();
            0
        }
    }
}

#[inline(always)]
pub fn before_collective(_mask: u32) {}
