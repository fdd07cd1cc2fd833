//! Compares a construct with the same source without the attribute.

use cancel_host::Outcome;

use crate::{Effect, N, Runner, Trace, settings};

const VARIANTS: [&str; 4] = ["", "every_1::", "every_3::", "block::"];
const STRIPS: [u32; 4] = [1, 5, 64, 4096];
/// A stop is tried at one poll in this many, unless the polls are far apart.
const STRIDE: u32 = 7;
/// The most polls at which a stop is tried.
const STOPS: usize = 300;

/// Checks promises 1 and 2 for each variant of the construct `name`, from a module of tests beside it.
pub fn check(tests: &str, name: &str, plain: fn(&Trace)) {
    let (file, _) = tests.rsplit_once("::").expect("a module within a file");
    let expected = Trace::of(plain);
    assert!(expected.len() >= N as usize, "the construct is too short");
    for variant in VARIANTS {
        let name = format!("{file}::{variant}{name}");
        let runner = Runner::new(&name);
        assert!(runner.kernel.polls(), "{name} is said not to poll");
        for strip in STRIPS {
            let context = format!("{name} with strips of {strip}");
            let (outcome, effects) = runner.run::<()>(settings(strip, None));
            assert_prefix(&effects, &expected, &context);
            assert_eq!(effects.len(), expected.len(), "{context}");
            assert_eq!(outcome, Ok(Outcome::Completed), "{context}");
        }
        check_stops(&runner, &expected, &name);
    }
}

/// A stop leaves a prefix, so no destructor ran; and no loop runs from end to end without one.
fn check_stops(runner: &Runner, expected: &[Effect], name: &str) {
    let (mut poll, mut reached) = (0, 0);
    for _ in 0..STOPS {
        let try_after = |stride| {
            let context = format!("{name} stopped at poll {}", poll + stride);
            let (outcome, effects) = runner.run::<()>(settings(1, Some(poll + stride)));
            assert_prefix(&effects, expected, &context);
            let is_near = effects.len() - reached < N as usize;
            is_near.then(|| (poll + stride, effects.len(), outcome.unwrap()))
        };
        let Some(next) = [STRIDE, 1].into_iter().find_map(try_after) else {
            panic!("{name} does not poll for a long time after effect {reached}");
        };
        let outcome;
        (poll, reached, outcome) = next;
        if outcome == Outcome::Completed {
            return assert_eq!(reached, expected.len(), "{name} was cut");
        }
    }
}

fn assert_prefix(effects: &[Effect], expected: &[Effect], context: &str) {
    for (at, effect) in effects.iter().enumerate() {
        assert_eq!(Some(effect), expected.get(at), "{context}: effect {at}");
    }
}
