//! The primitives on a GPU, in inline PTX: rustc_codegen_nvvm turns `core`'s atomic loads into
//! read-modify-writes and rejects its fences.
//!
//! A function that takes a pointer is safe to call if that points to a live, aligned word of its kind.

#![allow(clippy::missing_safety_doc)]

use core::arch::asm;

pub use self::dim::Dim;
use crate::control::BlockWords;

#[path = "dim.rs"]
mod dim;

/// An instruction that touches no memory of the caller's.
macro_rules! ptx {
    ($($asm:tt)*) => {
        // SAFETY: it reads and writes only its operands.
        unsafe { asm!($($asm)*, options(nostack)) }
    };
}

/// The value that such an instruction writes to its first operand.
macro_rules! ptx_value {
    ($text:expr $(, $input:expr)*) => {{
        let value;
        ptx!($text, out(reg32) value $(, in(reg32) $input)*);
        value
    }};
}

macro_rules! reads {
    ($($(#[$doc:meta])* $name:ident($($arg:ident),*) = $text:literal;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub unsafe fn $name(word: *mut u32 $(, $arg: u32)*) -> u32 {
            let value;
            // SAFETY: the caller's promise.
            unsafe {
                asm!($text, out(reg32) value, in(reg64) word as u64, $(in(reg32) $arg,)* options(nostack));
            }
            value
        }
    )*};
}

macro_rules! writes {
    ($($name:ident = $text:literal;)*) => {$(
        #[inline(always)]
        pub unsafe fn $name(word: *mut u32, value: u32) {
            // SAFETY: the caller's promise.
            unsafe { asm!($text, in(reg64) word as u64, in(reg32) value, options(nostack)) }
        }
    )*};
}

reads! {
    load() = "ld.relaxed.gpu.global.u32 {}, [{}];";
    /// May be served by the SM's cache, so it is current only for this block's stores. It is a plain
    /// load, which ptxas does not take for a spin-wait.
    load_near() = "ld.global.u32 {}, [{}];";
    load_host() = "ld.relaxed.sys.global.u32 {}, [{}];";
    load_block() = "ld.relaxed.cta.u32 {}, [{}];";
    swap(value) = "atom.relaxed.gpu.global.exch.b32 {}, [{}], {};";
    cas(old, new) = "atom.relaxed.gpu.global.cas.b32 {}, [{}], {}, {};";
    cas_block(old, new) = "atom.relaxed.cta.cas.b32 {}, [{}], {}, {};";
    fetch_add(value) = "atom.relaxed.gpu.add.u32 {}, [{}], {};";
}

writes! {
    store = "st.relaxed.gpu.global.u32 [{}], {};";
    store_host = "st.relaxed.sys.global.u32 [{}], {};";
    store_block = "{{ .reg .b32 old; atom.relaxed.cta.exch.b32 old, [{}], {}; }}";
    add = "red.relaxed.gpu.global.add.u32 [{}], {};";
    and = "red.relaxed.gpu.global.and.b32 [{}], {};";
    or = "red.relaxed.gpu.global.or.b32 [{}], {};";
}

/// On a GPU the time of a block's last poll is a shared variable that cancel-ptx declares. Reaching it
/// through a pointer would take two more registers from the kernel.
#[inline(always)]
pub unsafe fn load_polled_at(_: *mut BlockWords) -> u32 {
    ptx_value!("ld.shared.u32 {}, [__cancel_polled_at];")
}

#[inline(always)]
pub unsafe fn store_polled_at(_: *mut BlockWords, time: u32) {
    ptx!("st.shared.u32 [__cancel_polled_at], {};", in(reg32) time);
}

#[inline(always)]
pub unsafe fn load_near_pair(words: *mut u32) -> [u32; 2] {
    let (first, second);
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "ld.global.v2.u32 {{{}, {}}}, [{}];",
            out(reg32) first, out(reg32) second, in(reg64) words as u64, options(nostack),
        );
    }
    [first, second]
}

#[inline(always)]
pub unsafe fn add_count(count: *mut u64, units: u64) {
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "red.relaxed.gpu.global.add.u64 [{}], {};",
            in(reg64) count as u64, in(reg64) units, options(nostack),
        );
    }
}

/// Drops the word from the SM's cache, with an atomic that changes nothing. The lanes spread over the
/// 32 bytes around it, which must all be valid. A branch to let one lane do it would part the warp, at which
/// lanes that wait in the outer calls of a recursion run ahead for good.
#[inline(always)]
pub unsafe fn refresh(word: *mut u32) {
    // SAFETY: the caller's promise.
    unsafe {
        or(
            word.map_addr(|at| at / 32 * 32 + lane() as usize % 8 * 4),
            0,
        )
    };
}

/// The load is a plain one, before which the count is dropped from the SM's cache.
#[inline(always)]
pub unsafe fn copy_count(device: *mut u64, host: *mut u64) {
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "{{ .reg .u64 count; .reg .pred p; red.relaxed.gpu.global.or.b64 [{0}], 0;",
            "ld.global.u64 count, [{0}];",
            "setp.ne.u64 p, count, 0; @p st.relaxed.sys.global.u64 [{1}], count; }}",
            in(reg64) device as u64, in(reg64) host as u64, options(nostack),
        );
    }
}

#[inline(always)]
pub fn fence_block() {
    ptx!("fence.acq_rel.cta;");
}

#[inline(always)]
pub fn fence_device() {
    ptx!("fence.acq_rel.gpu;");
}

#[inline(always)]
pub fn fence_host() {
    ptx!("fence.sc.sys;");
}

/// The SM's cycle counter.
#[inline(always)]
pub fn clock() -> u32 {
    ptx_value!("mov.u32 {}, %clock;")
}

/// A clock that all SMs share.
#[inline(always)]
pub fn nanos() -> u32 {
    ptx_value!("mov.u32 {}, %globaltimer_lo;")
}

/// The same clock in ticks.
#[inline(always)]
pub fn ticks() -> u32 {
    let nanos: u64;
    ptx!("mov.u64 {}, %globaltimer;", out(reg64) nanos);
    (nanos >> crate::control::TICK_BITS) as u32
}

#[inline(always)]
pub fn sleep() {
    ptx!("nanosleep.u32 256;");
}

#[inline(always)]
pub fn dim(dim: Dim) -> [u32; 3] {
    macro_rules! read {
        ($register:literal) => { [read!($register, "x"), read!($register, "y"), read!($register, "z")] };
        ($register:literal, $axis:literal) => {{
            let value;
            // SAFETY: it reads a register that never changes.
            unsafe {
                asm!(
                    concat!("mov.u32 {}, %", $register, ".", $axis, ";"),
                    out(reg32) value, options(pure, nomem, nostack),
                );
            }
            value
        }};
    }
    match dim {
        Dim::Thread => read!("tid"),
        Dim::Block => read!("ctaid"),
        Dim::BlockSize => read!("ntid"),
        Dim::GridSize => read!("nctaid"),
    }
}

#[inline(always)]
pub fn lane() -> u32 {
    ptx_value!("mov.u32 {}, %laneid;")
}

#[inline(always)]
pub fn lanes_below() -> u32 {
    ptx_value!("mov.u32 {}, %lanemask_lt;")
}

#[inline(always)]
pub fn active_lanes() -> u32 {
    ptx_value!("activemask.b32 {};")
}

/// Whether all 32 lanes of the warp are here.
#[inline(always)]
pub fn is_converged() -> bool {
    active_lanes() == u32::MAX
}

/// An instruction that takes `$vote` as the predicate `p`.
macro_rules! voting {
    ($instruction:literal, $vote:expr $(, $input:expr)?) => {
        ptx_value!(
            concat!("{{ .reg .pred p; setp.ne.u32 p, {1}, 0; ", $instruction, " }}"),
            u32::from($vote) $(, $input)?
        )
    };
}

#[inline(always)]
pub fn ballot(mask: u32, vote: bool) -> u32 {
    voting!("vote.sync.ballot.b32 {0}, p, {2};", vote, mask)
}

/// The `value` of lane `from`.
#[inline(always)]
pub fn shuffle(mask: u32, value: u32, from: u32) -> u32 {
    ptx_value!("shfl.sync.idx.b32 {}, {}, {}, 31, {};", value, from, mask)
}

#[inline(always)]
pub fn sync_warp(mask: u32) {
    ptx!("bar.warp.sync {};", in(reg32) mask);
}

#[inline(always)]
pub fn barrier() {
    ptx!("bar.sync 0;");
}

/// A barrier that counts the votes. All lanes of a warp must come to the same one.
#[inline(always)]
pub fn barrier_count(vote: bool) -> u32 {
    voting!("bar.red.popc.u32 {0}, 0, p;", vote)
}

/// As [`barrier_count`], for lanes that may come from different places.
#[inline(always)]
pub fn barrier_count_unaligned(vote: bool) -> u32 {
    voting!("barrier.red.popc.u32 {0}, 0, p;", vote)
}

/// Declares room for a `T` in shared memory. Each copy of this call declares another.
#[inline(always)]
pub fn shared<T>() -> *mut T {
    let address: u64;
    ptx!(
        "{{ .shared .align {align} .b8 room[{size}]; cvta.shared.u64 {}, room; }}",
        out(reg64) address,
        align = const align_of::<T>(),
        size = const size_of::<T>()
    );
    address as *mut T
}

#[inline(always)]
pub fn exit() -> ! {
    // SAFETY: it ends the thread, and nothing of the thread's is used afterwards.
    unsafe { asm!("exit;", options(noreturn, nostack)) }
}

#[inline(always)]
pub fn trap() -> ! {
    // SAFETY: it ends the kernel.
    unsafe { asm!("trap;", options(noreturn, nostack)) }
}

/// The same value, of which the optimiser knows nothing.
#[inline(always)]
pub fn opaque(value: u32) -> u32 {
    ptx_value!("mov.u32 {}, {};", value)
}

/// Keeps a cold loop from being unrolled.
#[inline(always)]
pub fn keep_rolled() {
    ptx!(".pragma \"nounroll\";");
}

/// Only the CPU executor injects stops.
#[inline(always)]
pub fn injects_stop() -> bool {
    false
}

/// Only the CPU executor needs a spinning thread to give way.
#[inline(always)]
pub fn give_way() {}

/// Only the CPU executor needs a list of kernels.
#[doc(hidden)]
#[macro_export]
macro_rules! __register_kernel {
    ($($ignored:tt)*) => {};
}
