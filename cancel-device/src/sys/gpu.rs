//! The primitives on a GPU, in inline PTX: rustc_codegen_nvvm turns `core`'s atomic loads into
//! read-modify-writes and rejects its fences.
//!
//! Comments that start with `cancel:` are read by the host when it loads the PTX. A function
//! that takes a pointer is safe to call if that points to a live, aligned word of its kind.

#![allow(clippy::missing_safety_doc)]

use core::arch::asm;

pub use crate::grid::Dim;
use crate::signature::{PROTOCOL, TypeTag};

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
    store_near = "st.relaxed.cta.global.u32 [{}], {};";
    store_host = "st.relaxed.sys.global.u32 [{}], {};";
    store_block = "{{ .reg .b32 old; atom.relaxed.cta.exch.b32 old, [{}], {}; }}";
    add = "red.relaxed.gpu.global.add.u32 [{}], {};";
    and = "red.relaxed.gpu.global.and.b32 [{}], {};";
    or = "red.relaxed.gpu.global.or.b32 [{}], {};";
}

#[inline(always)]
pub unsafe fn load_pair(words: *mut u32) -> [u32; 2] {
    let (first, second);
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "ld.relaxed.gpu.global.v2.u32 {{{}, {}}}, [{}];",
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

#[inline(always)]
pub unsafe fn copy_count(device: *mut u64, host: *mut u64) {
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "{{ .reg .u64 count; ld.relaxed.gpu.global.u64 count, [{}];",
            "st.relaxed.sys.global.u64 [{}], count; }}",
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

/// The SM's cycle counter. Only the CPU executor needs to know how many iterations have run.
#[inline(always)]
pub fn clock(_iterations: u32) -> u32 {
    ptx_value!("mov.u32 {}, %clock;")
}

/// A clock that all SMs share.
#[inline(always)]
pub fn nanos() -> u32 {
    ptx_value!("mov.u32 {}, %globaltimer_lo;")
}

/// The SM that the thread is on for now.
#[inline(always)]
pub fn sm() -> u32 {
    ptx_value!("mov.u32 {}, %smid;")
}

#[inline(always)]
pub fn sleep() {
    ptx!("nanosleep.u32 1000;");
}

macro_rules! dim {
    ($dim:expr, $($options:tt)*) => {{
        macro_rules! read {
            ($register:literal) => { [read!($register, "x"), read!($register, "y"), read!($register, "z")] };
            ($register:literal, $axis:literal) => {{
                let value;
                // SAFETY: it reads a register that never changes.
                unsafe {
                    asm!(concat!("mov.u32 {}, %", $register, ".", $axis, ";"), out(reg32) value, options($($options)*));
                }
                value
            }};
        }
        match $dim {
            Dim::Thread => read!("tid"),
            Dim::Block => read!("ctaid"),
            Dim::BlockSize => read!("ntid"),
            Dim::GridSize => read!("nctaid"),
        }
    }};
}

#[inline(always)]
pub fn dim(dim: Dim) -> [u32; 3] {
    dim!(dim, pure, nomem, nostack)
}

/// As [`dim`], but never hoisted out of a cold path, where it would hold registers.
#[inline(always)]
pub fn dim_now(dim: Dim) -> [u32; 3] {
    dim!(dim, nostack)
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

/// Makes an answer at the kernel's entry the same for the whole warp. Here it is already: a warp
/// starts converged, and its lanes get one value from one load.
#[inline(always)]
pub fn as_warp(answer: bool) -> bool {
    answer
}

/// An instruction that takes `$vote` as the predicate `p`. `$note` follows it in the PTX.
macro_rules! voting {
    (ballot, $note:literal, $vote:expr, $mask:expr) => {
        voting!("vote.sync.ballot.b32 {0}, p, {2};", $note, $vote, $mask)
    };
    // Aligned, as the barrier that it stands in for. ptxas gives a diverged warp its own copy of
    // an unaligned one, which compute-sanitizer reports as an error.
    (barrier, $note:literal, $vote:expr) => {
        voting!("bar.red.popc.u32 {0}, 0, p;", $note, $vote)
    };
    ($instruction:literal, $note:literal, $vote:expr $(, $input:expr)?) => {
        ptx_value!(
            concat!("{{ .reg .pred p; setp.ne.u32 p, {1}, 0; ", $instruction, " }}", $note),
            u32::from($vote) $(, $input)?
        )
    };
}

#[inline(always)]
pub fn ballot(mask: u32, vote: bool) -> u32 {
    voting!(ballot, " // cancel:own", vote, mask)
}

#[inline(always)]
pub fn barrier_count(vote: bool) -> u32 {
    voting!(barrier, " // cancel:own", vote)
}

#[inline(always)]
pub fn barrier_settled() {
    ptx!("bar.sync 0; // cancel:own");
}

/// A barrier of the user's own, which knows nothing of cuts.
#[inline(always)]
pub fn user_barrier(vote: Option<bool>) -> u32 {
    let Some(vote) = vote else {
        ptx!("bar.sync 0;");
        return 0;
    };
    voting!(barrier, "", vote)
}

/// A vote of the user's own.
#[inline(always)]
pub fn user_ballot(mask: u32, vote: bool) -> u32 {
    voting!(ballot, "", vote, mask)
}

/// A shuffle of the user's own: the `value` of lane `from`.
#[inline(always)]
pub fn user_shuffle(mask: u32, value: u32, from: u32) -> u32 {
    ptx_value!("shfl.sync.idx.b32 {}, {}, {}, 31, {};", value, from, mask)
}

#[inline(always)]
pub fn user_sync_warp(mask: u32) {
    ptx!("bar.warp.sync {};", in(reg32) mask);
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

/// A word that the block shares. Called once, at the kernel's entry.
#[inline(always)]
pub fn block_word() -> *mut u32 {
    let word = shared::<u32>();
    // SAFETY: no generic address of shared memory is null.
    unsafe { core::hint::assert_unchecked(!word.is_null()) };
    word
}

#[inline(always)]
pub fn exit() -> ! {
    // SAFETY: it ends the thread, and nothing of the thread's is used afterwards.
    unsafe { asm!("exit; // cancel:own", options(noreturn, nostack)) }
}

#[inline(always)]
pub fn trap() -> ! {
    // SAFETY: it ends the kernel.
    unsafe { asm!("trap;", options(noreturn, nostack)) }
}

/// The same pointer. What is computed from the result stays in its cold path, and holds no
/// registers in the loop around it.
#[inline(always)]
pub fn unhoisted<T>(pointer: *mut T) -> *mut T {
    let same: u64;
    ptx!("mov.u64 {}, {};", out(reg64) same, in(reg64) pointer as u64);
    same as *mut T
}

/// Moves the code that follows out of the way of the loop around it.
#[inline(always)]
#[allow(clippy::incompatible_msrv, reason = "a feature gate covers it")]
pub fn rarely() {
    core::hint::cold_path();
}

/// Keeps a cold loop from being unrolled.
#[inline(always)]
pub fn keep_rolled() {
    ptx!(".pragma \"nounroll\";");
}

#[inline(always)]
pub fn mark<const MARK: u32>() {
    ptx!("// cancel:mark {}", const MARK);
}

/// Writes the kernel's signature into its PTX.
#[inline(always)]
pub fn declare<R, const OPTIONS: u32>() {
    const fn tag<R>() -> TypeTag {
        TypeTag::new::<R>(core::any::type_name::<R>())
    }
    ptx!(
        "// cancel:entry {} {} {} {} {} {} {}",
        const PROTOCOL,
        const OPTIONS,
        const size_of::<R>(),
        const tag::<R>().quarter(0),
        const tag::<R>().quarter(1),
        const tag::<R>().quarter(2),
        const tag::<R>().quarter(3)
    );
}

/// Only the CPU executor injects stops.
#[inline(always)]
pub fn injects_stop() -> bool {
    false
}

/// Only the CPU executor needs a spinning thread to give way.
#[inline(always)]
pub fn breathe() {}

/// Only the CPU executor needs a list of kernels.
#[doc(hidden)]
#[macro_export]
macro_rules! __register_kernel {
    ($($ignored:tt)*) => {};
}
