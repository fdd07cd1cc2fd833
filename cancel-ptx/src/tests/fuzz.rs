//! Mutations of real PTX give an error or a module that verifies, and never a panic.

use fastrand::Rng;

use super::{accepted, compiled, nests, passes};
use crate::parse::tokens;
use crate::{Cause, finish};

/// `CANCEL_FUZZ_ROUNDS` asks for more.
const ROUNDS: u64 = 1500;

fn samples() -> Vec<String> {
    let mut all = Vec::from_iter(passes::FILES.iter().map(|(_, file)| passes::input(file)));
    all.extend((0..8).map(nests::program));
    for finished in [compiled::LOOPS, compiled::WHOLE].map(accepted) {
        let kernels = finished.kernels().values().flatten();
        all.extend(kernels.filter_map(|kernel| Some(finished.extract(kernel)?.ptx)));
    }
    all
}

fn mutate(lines: &mut Vec<String>, random: &mut Rng) {
    const ODD: [&str; 16] = [
        "0",
        "-1",
        "64",
        "4294967295",
        "0x8000000000000000",
        "{",
        "}",
        ";",
        "[",
        "(",
        ",",
        "\"",
        "é",
        "%p1",
        "%rd1",
        "",
    ];
    // Nearly any change to the signature only gets the kernel refused.
    let mut line = || {
        let first = random.usize(..lines.len());
        let is_signature = lines[first].contains("mark_result");
        if is_signature {
            random.usize(first..lines.len())
        } else {
            first
        }
    };
    let (at, other) = (line(), line());
    match random.u8(..8) {
        0 => lines[at].clear(),
        1 => lines.swap(at, other),
        2 => lines.insert(at, lines[other].clone()),
        kind => {
            let (old, donor) = (
                random.choice(Vec::from_iter(tokens(&lines[at]))),
                Vec::from_iter(tokens(&lines[other])),
            );
            let Some(old) = old else { return };
            let mut alike = donor
                .iter()
                .copied()
                .filter(|it| it.chars().next() == old.chars().next());
            let new = match kind {
                3 => random.choice(ODD),
                4 => random.choice(donor.clone()),
                _ => alike.next_back().or(random.choice(ODD[..5].to_vec())),
            };
            lines[at] = lines[at].replacen(old, new.unwrap_or_default(), 1);
        }
    }
}

#[test]
fn mutated_ptx_is_refused_or_finished() {
    let rounds = std::env::var("CANCEL_FUZZ_ROUNDS").map_or(ROUNDS, |it| it.parse().unwrap());
    let (samples, mut finished_count) = (samples(), 0);
    for seed in 0..rounds {
        let random = &mut Rng::with_seed(seed);
        let mut lines = Vec::from_iter(random.choice(&samples).unwrap().lines().map(String::from));
        (0..random.u8(1..4)).for_each(|_| mutate(&mut lines, random));
        let text = lines.join("\n");
        let result = std::panic::catch_unwind(|| finish(&text));
        let Ok(finished) = result.unwrap_or_else(|_| panic!("seed {seed} panics:\n{text}")) else {
            continue;
        };
        match finished.require_all() {
            Ok(()) => finished_count += 1,
            // No Rust has a region that never ends, and the verifier is left to refuse those.
            Err(_) if text.contains("begin_no_poll") => {}
            Err(refusal) => assert!(
                !refusal
                    .problems
                    .iter()
                    .any(|it| matches!(it.cause, Cause::Unproved(_))),
                "seed {seed}: {refusal}\n{text}"
            ),
        }
    }
    assert!(
        finished_count > rounds / 4,
        "only {finished_count} got through the passes"
    );
}
