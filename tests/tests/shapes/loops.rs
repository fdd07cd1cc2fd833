//! The work of an innermost loop stays in a loop that does not poll. These tests hold for the PTX of
//! either compiler.

use std::collections::BTreeSet;

use anyhow::Result;
use cancel_device::signature::mark;

use crate::Module;
use crate::flow::{innermost_loops, opcode, stem};

/// With float arithmetic, the instructions by which a loop is known again after any unrolling.
/// Counting and addressing use others, which differ with the shape of the loop.
const WORK: &[&str] = &["ld", "st", "atom", "red", "xor"];
/// Barriers of the block and of the warp. A loop that has one may read the clock in each iteration.
const MEETINGS: &[&str] = &["bar", "barrier", "shfl", "vote"];

fn work<'a>(lines: &[&'a str]) -> BTreeSet<&'a str> {
    let kind = |line: &&'a str| match stem(line) {
        _ if opcode(line).starts_with("ld.param") => None,
        "add" | "mul" | "fma" if opcode(line).ends_with(".f32") => Some("float"),
        stem => WORK.contains(&stem).then_some(stem),
    };
    lines.iter().filter_map(kind).collect()
}

/// A poll that the SM's cache serves is a plain load, so only its mark gives it away.
fn polls(lines: &[&str]) -> bool {
    let mark = format!("cancel:mark {}", mark::POLL);
    let signs = [
        "ld.volatile",
        "ld.relaxed",
        "ld.acquire",
        "%clock",
        "%globaltimer",
        &mark,
    ];
    let polls = |line: &&str| stem(line) == "call" || signs.iter().any(|sign| line.contains(sign));
    lines.iter().any(polls)
}

/// The work of each innermost loop that neither polls nor has a barrier.
fn free_loops<'a>(module: &'a Module, symbol: &str) -> Result<Vec<BTreeSet<&'a str>>> {
    let mut loops = innermost_loops(&module.body(symbol)?);
    loops.retain(|lines| !polls(lines) && !lines.iter().any(|line| MEETINGS.contains(&stem(line))));
    Ok(loops.iter().map(|lines| work(lines)).collect())
}

/// The work of the free loops in `plain` that no free loop in `polled` does.
fn lost<'a>(module: &'a Module, plain: &str, polled: &str) -> Result<Vec<BTreeSet<&'a str>>> {
    let (mut wanted, kept) = (free_loops(module, plain)?, free_loops(module, polled)?);
    wanted.retain(|work| !kept.iter().any(|kept| kept.is_superset(work)));
    Ok(wanted)
}

#[test]
fn hot_loops_have_no_flag_load_clock_read_or_call() -> Result<()> {
    let module = Module::load()?;
    let mut faults = Vec::new();
    for pair in module.pairs()? {
        for work in lost(&module, &pair.plain, &pair.default)? {
            faults.push(format!("{}: the loop with {work:?}", pair.name));
        }
    }
    assert!(
        faults.is_empty(),
        "these poll, or are no longer innermost:\n{}",
        faults.join("\n")
    );
    Ok(())
}

#[test]
fn a_poll_in_every_iteration_is_told_from_strips_written_by_hand() -> Result<()> {
    let module = Module::load()?;
    for name in ["arithmetic", "stream_sum"] {
        let lost = |method| {
            lost(
                &module,
                &format!("{name}_plain"),
                &format!("{name}_{method}"),
            )
        };
        assert_eq!(lost("strips")?, [], "{name}");
        assert_ne!(lost("volatile")?, [], "{name}");
    }
    Ok(())
}
