//! The verifier refuses a finished module from which any one gate or repair was taken out.

use std::collections::BTreeSet;

use super::{accepted, compiled, passes};
use crate::{Cause, finish, hash};

/// Each takes a line of a kernel, and gives what damages it, if it is of its kind.
type Damage = fn(&str) -> Option<String>;

fn removed(line: &str, start: &str) -> Option<String> {
    line.starts_with(start).then(String::new)
}

fn operands(line: &str, opcode: &str) -> Option<Vec<String>> {
    let list = line.strip_prefix(opcode)?.trim_matches([' ', ';']);
    Some(list.split(", ").map(String::from).collect())
}

const DAMAGES: [(&str, Damage); 13] = [
    ("a gate that never leaves", |line| {
        removed(line, "call __cancel_finish_poll")
    }),
    ("a gate that never polls", |line| {
        (line.contains("__cancel_quick_poll") || line.contains("__cancel_poll")).then(String::new)
    }),
    ("a gate that is never due", |line| {
        let [left, _, now] =
            &operands(line, "sub.s32").filter(|it| it[1] == "%__cancel_deadline")?[..]
        else {
            return None;
        };
        Some(format!("sub.s32 {left}, {now}, {now};"))
    }),
    ("fuel that is never burnt", |line| {
        removed(line, "add.s32 %__cancel_fuel")
    }),
    ("a strip that never ends", |line| {
        operands(line, "add.s32")
            .filter(|it| {
                it[0].starts_with("%__cancel_")
                    && !it[0].ends_with("no_poll")
                    && it[0] == it[1]
                    && it[2] == "-1"
            })
            .map(|_| String::new())
    }),
    ("no poll at the entry", |line| {
        (line.contains("__cancel_enter_warp") || line.contains("__cancel_block_starts"))
            .then(String::new)
    }),
    ("a barrier that counts nobody", |line| {
        let list = operands(line, "bar.red.popc.u32").or(operands(line, "barrier.red.popc.u32"))?;
        Some(format!("barrier.sync {}; mov.u32 {}, 0;", list[1], list[0]))
    }),
    ("a ballot that counts nobody", |line| {
        operands(line, "vote.sync.ballot.b32").map(|it| format!("mov.u32 {}, -1;", it[0]))
    }),
    ("a short count that is ignored", |line| {
        removed(line, "call __cancel_after_short")
    }),
    ("no look for a cut", |line| {
        operands(line, "ld.relaxed.cta.global.u32").map(|it| format!("mov.u32 {}, 0;", it[0]))
    }),
    ("a look for a cut that is too early", |line| {
        removed(line, "fence.acq_rel.cta")
    }),
    ("an aligned barrier", |line| {
        Some(format!("bar.{}", line.strip_prefix("barrier.")?))
    }),
    ("a counted barrier of the hardware's", |line| {
        line.starts_with("call __cancel_counted_barrier")
            .then(|| "bar.sync 1, 64;".into())
    }),
];

/// Damages each place in turn. Returns the kinds of damage that had a place.
fn assert_all_damage_is_noticed(name: &str, ptx: &str) -> BTreeSet<&'static str> {
    let finished = accepted(ptx);
    let text = &finished.ptx()[..finished.ptx().rfind(hash::DECLARATION).unwrap()];
    let lines = Vec::from_iter(text.lines());
    let mut found = BTreeSet::new();
    // The slow path comes before this, and the copies of functions and the kernels after.
    let first = lines
        .iter()
        .position(|it| it.contains("%__cancel_"))
        .unwrap();
    for (at, line) in lines.iter().enumerate().skip(first) {
        for (kind, damage) in DAMAGES {
            let Some(damaged) = damage(line.trim()) else {
                continue;
            };
            let mut text = [&lines[..at], &[&damaged], &lines[at + 1..], &[""]]
                .concat()
                .join("\n");
            text.extend([hash::DECLARATION, &hash::symbol(&text), ";\n"]);
            let refusal = finish(&text).unwrap().require_all().err();
            assert!(
                refusal.is_some_and(|it| matches!(it.problems[0].cause, Cause::Unproved(_))),
                "{kind} passes in {name}, after:\n{}",
                lines[at - 12..=at].join("\n"),
            );
            found.insert(kind);
        }
    }
    found
}

#[test]
fn any_damage_to_a_small_kernel_is_noticed() {
    let files = passes::FILES.iter();
    let kinds = BTreeSet::from_iter(
        files.flat_map(|(name, file)| assert_all_damage_is_noticed(name, &passes::input(file))),
    );
    assert_eq!(kinds, BTreeSet::from(DAMAGES.map(|(kind, _)| kind)));
}

#[test]
fn any_damage_to_a_compiled_kernel_is_noticed() {
    let finished = accepted(compiled::LOOPS);
    for name in [
        "arithmetic",
        "search",
        "block_reduction",
        "warp_reduction",
        "irreducible",
    ] {
        let kernel = finished.kernels()[&format!("{name}_default")]
            .as_ref()
            .unwrap();
        let alone = finished.extract(kernel).unwrap().ptx;
        assert!(assert_all_damage_is_noticed(name, &alone).len() >= 4);
    }
}
