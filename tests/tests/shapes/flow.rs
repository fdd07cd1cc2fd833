//! Finds the innermost loops of a function, in PTX as a compiler lays it out: a statement a line.

use std::collections::{BTreeMap, BTreeSet};

/// The instruction on a line, without its predicate.
pub fn opcode(line: &str) -> &str {
    let mut words = line.split([' ', '\t', ';']).filter(|word| !word.is_empty());
    words
        .find(|word| !word.starts_with('@'))
        .unwrap_or_default()
}

/// The opcode without its modifiers.
pub fn stem(line: &str) -> &str {
    opcode(line).split('.').next().unwrap_or_default()
}

/// The lines of each loop that holds no other, wherever the compiler has placed them.
pub fn innermost_loops<'a>(body: &[&'a str]) -> Vec<Vec<&'a str>> {
    let before = predecessors(body);
    let mut loops = BTreeMap::<usize, BTreeSet<usize>>::new();
    for head in (0..body.len()).filter(|&at| label(body[at]).is_some()) {
        for &tail in &before[head] {
            if let Some(lines) = closed_by(&before, head, tail) {
                loops.entry(head).or_default().extend(lines);
            }
        }
    }
    let heads_in = |lines: &BTreeSet<usize>| loops.keys().filter(|at| lines.contains(at)).count();
    let innermost = loops.values().filter(|lines| heads_in(lines) == 1);
    innermost
        .map(|lines| lines.iter().map(|&at| body[at]).collect())
        .collect()
}

fn label(line: &str) -> Option<&str> {
    opcode(line).strip_suffix(':')
}

/// For each line, those that can run just before it.
fn predecessors(body: &[&str]) -> Vec<Vec<usize>> {
    let labels = body.iter().enumerate();
    let labels = BTreeMap::from_iter(labels.filter_map(|(at, line)| Some((label(line)?, at))));
    let mut before = vec![Vec::new(); body.len() + 1];
    for (at, line) in body.iter().enumerate() {
        let stem = stem(line);
        assert_ne!(stem, "brx", "jump tables are not followed");
        if stem == "bra" {
            let target = line
                .split([' ', '\t', ';'])
                .find_map(|word| labels.get(word));
            before[*target.expect("a branch names a label")].push(at);
        }
        if line.trim_start().starts_with('@') || !["bra", "ret", "exit", "trap"].contains(&stem) {
            before[at + 1].push(at);
        }
    }
    before
}

/// The loop that the step from `tail` to `head` closes, if every way to `tail` passes `head`.
fn closed_by(before: &[Vec<usize>], head: usize, tail: usize) -> Option<BTreeSet<usize>> {
    let (mut lines, mut pending, mut returns) = (BTreeSet::from([head]), vec![tail], false);
    while let Some(at) = pending.pop() {
        returns |= at == head;
        if lines.insert(at) {
            pending.extend(&before[at]);
        }
    }
    (returns && !lines.contains(&0)).then_some(lines)
}

#[test]
fn a_loop_has_its_lines_out_of_line_and_none_of_the_loop_around_it() {
    let body = "entry; | outer: | a; | inner: | @p bra cold; | back: | @p bra inner; | @p bra outer; \
                | ret; | cold: | b; | bra.uni back;";
    let inner = "inner: | @p bra cold; | back: | @p bra inner; | cold: | b; | bra.uni back;";
    let lines = |text: &'static str| Vec::from_iter(text.split(" | "));
    assert_eq!(innermost_loops(&lines(body)), [lines(inner)]);
}
