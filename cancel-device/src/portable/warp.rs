//! Warp collectives, as in `cuda_std::warp`.
//!
//! # Safety
//! In each of them, `mask` must name the caller, and every lane that it names and that has not
//! returned must make the same call.

#![allow(clippy::missing_safety_doc)]

use crate::{Pod, hooks, sys};

/// The thread's place in its warp.
#[inline(always)]
pub fn lane_id() -> u32 {
    sys::lane()
}

/// Waits for the lanes in `mask`.
#[inline(always)]
pub unsafe fn sync_warp(mask: u32) {
    hooks::before_collective(mask);
    sys::sync_warp(mask);
}

/// One bit for each lane in `mask` that passed `true`.
#[inline(always)]
pub unsafe fn warp_vote_ballot(mask: u32, predicate: bool) -> u32 {
    hooks::before_collective(mask);
    sys::ballot(mask, predicate)
}

/// Whether any lane in `mask` passed `true`.
#[inline(always)]
pub unsafe fn warp_vote_any(mask: u32, predicate: bool) -> bool {
    // SAFETY: the caller's promise.
    unsafe { warp_vote_ballot(mask, predicate) != 0 }
}

/// Whether all lanes in `mask` passed `true`.
#[inline(always)]
pub unsafe fn warp_vote_all(mask: u32, predicate: bool) -> bool {
    // SAFETY: the caller's promise.
    unsafe { warp_vote_ballot(mask, !predicate) == 0 }
}

/// The `value` of lane `from` if `in_range`, else the caller's own.
#[inline(always)]
fn shuffle<T: Pod>(mask: u32, mut value: T, from: u32, in_range: bool) -> (T, bool) {
    let from = if in_range { from } else { lane_id() };
    hooks::before_collective(mask);
    for bytes in bytemuck::bytes_of_mut(&mut value).chunks_mut(4) {
        let mut word = [0; 4];
        word[..bytes.len()].copy_from_slice(bytes);
        let word = sys::shuffle(mask, u32::from_ne_bytes(word), from).to_ne_bytes();
        bytes.copy_from_slice(&word[..bytes.len()]);
    }
    (value, in_range)
}

/// The value of lane `index` in the caller's group of `width` lanes, and `true`.
#[inline(always)]
pub unsafe fn warp_shuffle_idx<T: Pod>(mask: u32, value: T, index: u32, width: u32) -> (T, bool) {
    shuffle(mask, value, lane_id() / width * width + index % width, true)
}

/// The value of the lane `delta` above, and whether that is in the caller's group of `width` lanes.
#[inline(always)]
pub unsafe fn warp_shuffle_down<T: Pod>(mask: u32, value: T, delta: u32, width: u32) -> (T, bool) {
    shuffle(
        mask,
        value,
        lane_id() + delta,
        lane_id() % width + delta < width,
    )
}

/// The value of the lane `delta` below, and whether that is in the caller's group of `width` lanes.
#[inline(always)]
pub unsafe fn warp_shuffle_up<T: Pod>(mask: u32, value: T, delta: u32, width: u32) -> (T, bool) {
    shuffle(
        mask,
        value,
        lane_id().wrapping_sub(delta),
        lane_id() % width >= delta,
    )
}

/// The value of the lane whose number differs in `bits`, and whether that is in no later group.
#[inline(always)]
pub unsafe fn warp_shuffle_xor<T: Pod>(mask: u32, value: T, bits: u32, width: u32) -> (T, bool) {
    let from = lane_id() ^ bits;
    shuffle(mask, value, from, from / width <= lane_id() / width)
}
