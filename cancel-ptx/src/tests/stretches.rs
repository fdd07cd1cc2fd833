//! Long straight code is cut inside, but never within a copy.

use fastrand::Rng;

use super::evaluator::{Code, Ending, Host};
use super::trial::Trial;
use super::{DEFAULTS, accepted, module};

const START: &str = "ld.param.u64 %rd1, [out]; ld.param.u32 %r1, [a];\n";
const STORE: &str = "st.global.u32 [%rd1], %r1;\n";

/// So many pairs of arithmetic instructions.
fn arithmetic(pairs: usize) -> String {
    "mul.lo.u32 %r1, %r1, 5; xor.b32 %r1, %r1, 9;\n".repeat(pairs)
}

fn polls(body: &str) -> bool {
    accepted(&module("", DEFAULTS, body)).kernels()["k"]
        .as_ref()
        .unwrap()
        .polls
}

#[test]
fn long_stretch_is_cut_within_and_leaves_a_prefix() {
    let body = START.to_string() + &(arithmetic(400) + STORE).repeat(8);
    let mut trial = Trial::new(module("", DEFAULTS, &body));
    trial.check([3, 0], 8, 100, &mut Rng::with_seed(1));
    assert!(polls(&body) && trial.cuts >= 4);
    let finished = Code::new(accepted(&module("", DEFAULTS, &body)).ptx());
    let (trace, ending) = finished.run([3, 0], 64, Host::Nothing, 8);
    assert!(ending == Ending::Returned && trace.longest_gap < 1700);
}

#[test]
fn short_stretch_is_left_alone() {
    assert!(!polls(&[START, &arithmetic(600), STORE].concat()));
}

#[test]
fn long_copy_is_left_whole() {
    let word =
        "ld.global.u32 %r1, [%rd1]; add.s64 %rd1, %rd1, 4; st.global.u32 [%rd1+4096], %r1;\n";
    assert!(!polls(&[START, &word.repeat(1024)].concat()));
}

#[test]
fn long_stretch_that_does_not_poll_is_left_whole() {
    let region = [
        "mark begin_no_poll\n",
        &arithmetic(4000),
        STORE,
        "mark end_no_poll\n",
    ];
    assert!(!polls(&(START.to_string() + &region.concat())));
}
