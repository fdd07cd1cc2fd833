//! Kernels whose loops are no nest of ordinary ones.

// In PTX, braces keep a label to themselves.
#![allow(named_asm_labels)]

use crate::*;

// rustc's own target makes the `match` a jump through a table.
ours! {
    fn interpreter(words, floats, out, n) {
        let program = &words[..256];
        let (mut a, mut b, mut at) = (id() as u32, 1u32, 0);
        for _ in 0..n {
            let word = program[at % 256];
            at += 1;
            match word >> 28 {
                0 => a = a.wrapping_add(b),
                1 => a = a.wrapping_mul(word | 1),
                2 => (a, b) = (b, a),
                3 => b ^= a >> 7,
                4 => a = a.rotate_left(word),
                5 => b = b.wrapping_sub(word),
                6 => a ^= b.count_ones(),
                7 => b = b.max(a) ^ word,
                8 => a = a.swap_bytes(),
                9 => at += word as usize % 4,
                10 => a = scramble(a),
                11 => b = b.reverse_bits(),
                12 => a ^= words[word as usize % 1024],
                13 => b = b.wrapping_add(a.leading_zeros()),
                14 => a = a.wrapping_sub(b >> 3),
                _ => b = !b,
            }
        }
        unsafe { *out.add(id()) = a ^ b };
    }
}

// rustc_codegen_nvvm writes no such jump of its own accord.
#[cfg(target_arch = "nvptx64")]
ours! {
    fn jump_table(words, floats, out, n) {
        let mut x = id() as u32;
        unsafe {
            core::arch::asm!(
                "{{ .reg .b32 next; .reg .pred goes_on;",
                "ways: .branchtargets mix, turn, fold, swap;",
                "top: and.b32 next, {left}, 3;",
                "brx.idx next, ways;",
                "mix: mad.lo.u32 {x}, {x}, 1664525, {left}; bra end;",
                "turn: shf.l.wrap.b32 {x}, {x}, {x}, 7; bra end;",
                "fold: shr.u32 next, {x}, 15; xor.b32 {x}, {x}, next; bra end;",
                "swap: prmt.b32 {x}, {x}, 0, 0x1302;",
                "end: sub.u32 {left}, {left}, 1;",
                "setp.ne.u32 goes_on, {left}, 0;",
                "@goes_on bra top; }}",
                x = inout(reg32) x, left = inout(reg32) n => _,
            );
            *out.add(id()) = x;
        }
    }
}

// Neither backend gives a loop two ways in of its own accord.
#[cfg(target_arch = "nvptx64")]
ours! {
    fn irreducible(words, floats, out, n) {
        let mut x = id() as u32;
        unsafe {
            core::arch::asm!(
                "{{ .reg .b32 high; .reg .pred p;",
                "setp.eq.u32 p, {skips}, 1;",
                "@p bra second;",
                "first: mad.lo.u32 {x}, {x}, 1664525, {left};",
                "shr.u32 high, {x}, 15;",
                "xor.b32 {x}, {x}, high;",
                "second: shf.l.wrap.b32 {x}, {x}, {x}, 7;",
                "sub.u32 {left}, {left}, 1;",
                "setp.ne.u32 p, {left}, 0;",
                "@p bra first; }}",
                x = inout(reg32) x, left = inout(reg32) n => _, skips = in(reg32) words[0] % 2,
            );
            *out.add(id()) = x;
        }
    }
}
