//! Counted loops of every width, sign, direction and comparison, at the values where they wrap.

use fastrand::Rng;

use super::trial::Trial;
use super::{DEFAULTS, module};
use crate::Treatment;

const RELATIONS: [&str; 6] = ["eq", "ne", "lt", "le", "gt", "ge"];
const STEPS: [i64; 6] = [1, -1, 4, -2, 3, -7];
/// Several turns of the longest that such a loop gets.
const STORES: usize = 300;

/// Counts from `a`, and goes on while the counter is so related to `b`. Each iteration stores it.
fn counted_loop(ty: &str, relation: &str, step: i64, random: &mut Rng) -> String {
    let bits = &ty[1..];
    let (counter, bound) = match bits {
        "16" => ("%rs1", "%rs2"),
        "32" => ("%r1", "%r2"),
        _ => ("%rd1", "%rd2"),
    };
    let test = match random.bool() {
        true => format!("setp.{relation}.{ty} %p1, {counter}, {bound};"),
        false => {
            let swapped = relation.replace('l', "G").replace('g', "l").to_lowercase();
            format!("setp.{swapped}.{ty} %p1, {bound}, {counter};")
        }
    };
    let store = format!("st.global.b{bits} [%rd3], {counter};");
    let advance = format!("add.s{bits} {counter}, {counter}, {step};");
    let iteration = match random.u8(..3) {
        0 => format!("{test} @!%p1 bra end; {store} {advance} bra again;"),
        1 => format!("{store} {advance} {test} @%p1 bra again;"),
        _ => format!("{store} {test} {advance} @%p1 bra again;"),
    };
    let start = format!("ld.param.b{bits} {counter}, [a]; ld.param.b{bits} {bound}, [b];");
    let body = format!("ld.param.u64 %rd3, [out]; {start}\nagain: {iteration}\nend: {store}");
    module("", DEFAULTS, &body)
}

/// A start and a bound. One is at an edge of the type, and the other near it or at another.
fn near_edges(bits: u32, step: i64, random: &mut Rng) -> [u64; 2] {
    let mut edge = || {
        random
            .choice([0u64, 1 << (bits - 1)])
            .unwrap()
            .wrapping_add_signed(random.i64(-8..8))
    };
    let (first, second) = (edge(), edge());
    // The lengths of turns and of short runs are among these.
    let trips = random.choice([0, 2, 16, 32, 48, 56, 64, 128, 256]).unwrap() + random.i64(-2..3);
    let distance = trips * step + random.choice([0, 0, 1, -1]).unwrap();
    match random.u8(..5) {
        0 => [first, second],
        1 | 2 => [first, first.wrapping_add_signed(distance)],
        _ => [first.wrapping_add_signed(-distance), first],
    }
}

fn check_width(bits: u32) {
    let (random, mut cuts) = (&mut Rng::with_seed(bits.into()), 0);
    for sign in ['u', 's'] {
        for (relation, step) in RELATIONS.iter().flat_map(|it| STEPS.map(|step| (it, step))) {
            let mut trial = Trial::new(counted_loop(
                &format!("{sign}{bits}"),
                relation,
                step,
                random,
            ));
            for _ in 0..30 {
                trial.check(near_edges(bits, step, random), STORES, 2, random);
            }
            cuts += trial.cuts;
        }
    }
    assert!(cuts > 500, "only {cuts} runs were cut");
}

#[test]
fn counters_of_16_bits_keep_their_meaning() {
    check_width(16);
}

#[test]
fn counters_of_32_bits_keep_their_meaning() {
    check_width(32);
}

#[test]
fn counters_of_64_bits_keep_their_meaning() {
    check_width(64);
}

#[test]
fn loop_that_only_looks_short_is_stopped() {
    let random = &mut Rng::with_seed(1);
    for (start, iteration) in [
        // A Collatz loop halves, but not in every iteration.
        (0, "and.b32 %r2, %r1, 1; setp.eq.u32 %p2, %r2, 0; shr.u32 %r3, %r1, 1; mad.lo.u32 %r4, %r1, 3, 1;
             selp.b32 %r1, %r3, %r4, %p2; setp.ne.u32 %p1, %r1, 1;"),
        (-8, "shr.s32 %r1, %r1, 1; setp.ne.s32 %p1, %r1, 0;"),
        (0, "shl.b32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 1024;"),
        (1, "shl.b32 %r1, %r1, 1; setp.le.u32 %p1, %r1, 0x80000000;"),
        (1, "add.u32 %r1, %r1, 2; setp.ne.u32 %p1, %r1, 8;"),
        (3, "add.u32 %r1, %r1, -1; setp.ge.u32 %p1, %r1, 0;"),
        (0, "add.u32 %r1, %r1, 1; and.b32 %r1, %r1, 3; setp.lt.u32 %p1, %r1, 4;"),
    ] {
        let body = format!(
            "mov.u32 %r1, {start}; mov.u64 %rd1, 0; again: st.global.u32 [%rd1], %r1; {iteration} @%p1 bra again;"
        );
        let mut trial = Trial::new(module("", DEFAULTS, &body));
        trial.check([0, 0], 2000, 4, random);
        assert!(trial.cuts > 0, "{iteration}");
    }
}

#[test]
fn unrolled_loop_is_left_alone_only_if_its_count_cannot_wrap() {
    let random = &mut Rng::with_seed(2);
    for rounding in [
        "and.b32 %r2, %r1, 3; sub.u32 %r2, %r1, %r2;",
        "and.b32 %r2, %r1, -4;",
    ] {
        for (least, treatment) in [(4, Treatment::Bounded(8)), (3, Treatment::Gated)] {
            let ptx = module("", DEFAULTS, &format!(
                "mov.u32 %r1, %tid.x; shr.u32 %r1, %r1, 5; add.u32 %r1, %r1, {least}; {rounding} mov.u64 %rd1, 0;
                 again: st.global.u32 [%rd1], %r2; add.u32 %r2, %r2, -4; setp.ne.u32 %p1, %r2, 0; @%p1 bra again;"
            ));
            let kernel = crate::finish(&ptx).unwrap().kernels()["k"].clone().unwrap();
            assert_eq!(kernel.report.unwrap().cycles[0].2, treatment, "{rounding}");
            let mut trial = Trial::new(ptx);
            trial.check([0, 0], 2000, 4, random);
            assert_eq!(trial.cuts > 0, treatment == Treatment::Gated);
        }
    }
}
