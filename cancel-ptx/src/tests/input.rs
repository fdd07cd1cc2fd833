//! PTX as tools write it reads like clean PTX, and the rest gets a clear error.

use super::compiled::LOOPS;
use super::{DEFAULTS, accepted, causes, module};
use crate::{Cause, DEEPEST_NEST, Error, LARGEST_MODULE, finish};

fn polls(ptx: &str) -> bool {
    accepted(ptx).kernels()["k"].as_ref().unwrap().polls
}

#[test]
fn file_gives_the_same_code_however_it_was_saved() {
    let without_comments = LOOPS.lines().map(|line| line.split("//").next().unwrap());
    let without_comments = Vec::from_iter(without_comments);
    let clean = accepted(LOOPS);
    for saved in [
        format!("{LOOPS}\0"),
        format!("\u{feff}{LOOPS}"),
        LOOPS.replace('\n', "\r\n"),
        LOOPS.replace('\t', "  "),
        LOOPS.trim_end().into(),
        without_comments.join("\n"),
        without_comments.join(" /* é */ "),
    ] {
        let finished = accepted(&saved);
        assert_eq!(finished.hash_symbol(), clean.hash_symbol());
        assert!(!finished.ptx().contains(['\0', '\u{feff}']));
    }
}

#[test]
fn text_that_ends_early_or_is_no_ptx_is_an_error_with_its_line() {
    let header = &LOOPS[..LOOPS.find(".address_size 64").unwrap() + 16];
    for text in [
        "",
        "fn main() {}",
        "\x7fELF\0\0\x01",
        header,
        &LOOPS[..LOOPS.len() - 20],
    ] {
        assert!(
            matches!(finish(text), Err(Error::Syntax { line, .. }) if line <= text.lines().count() + 1)
        );
    }
}

#[test]
fn call_through_an_alias_or_any_register_is_followed() {
    let spin = ".func spin() { again: bra again; }";
    let alias = format!("{spin} .func other(); .alias other, spin;");
    assert!(polls(&module(&alias, DEFAULTS, "call other, ();")));
    let call = ".reg .b64 target; mov.u64 target, spin; shape: .callprototype _ (); call target, (), shape;";
    assert!(polls(&module(spin, DEFAULTS, call)));
    assert!(!polls(&module(spin, DEFAULTS, "")));
}

#[test]
fn pragma_before_the_body_does_not_hide_the_kernel() {
    assert!(polls(
        &module("", DEFAULTS, "again: bra again;").replace("b)\n", "b) .pragma \"nounroll\";\n")
    ));
}

#[test]
fn finished_text_that_was_changed_says_to_rebuild() {
    let changed = accepted(LOOPS).ptx().replacen("1664525", "1664527", 1);
    assert_eq!(finish(&changed).unwrap_err(), Error::Stale);
}

#[test]
fn users_name_that_would_clash_is_an_error() {
    let error = finish(&module(".global .u32 __cancel_bells;", DEFAULTS, "")).unwrap_err();
    assert_eq!(error, Error::ReservedName("__cancel_bells".into()));
}

#[test]
fn loops_nest_up_to_the_limit_and_no_deeper() {
    let nest = |depth: usize| {
        let heads = (0..depth).map(|at| format!("L{at}: ld.volatile.u32 %r1, [%rd1];\n"));
        let ends = (0..depth)
            .rev()
            .map(|at| format!("setp.eq.u32 %p1, %r1, {at}; @%p1 bra L{at};\n"));
        causes(&module("", DEFAULTS, &String::from_iter(heads.chain(ends))))
    };
    assert_eq!(nest(DEEPEST_NEST), []);
    assert_eq!(nest(DEEPEST_NEST + 1), [Cause::DeepNest]);
    assert_eq!(nest(5000), [Cause::DeepNest]);
}

#[test]
fn long_chains_do_not_overflow_the_stack() {
    let sums = "add.u32 %r1, %r1, 1; xor.b32 %r1, %r1, %r2;".repeat(10_000);
    assert!(polls(&module(
        "",
        DEFAULTS,
        &format!("{sums} again: add.u32 %r2, %r2, 1; setp.lt.u32 %p1, %r2, %r1; @%p1 bra again;")
    )));
    let calls = (1..2000).map(|at| format!(".func f{at}() {{ call f{}, (); }}\n", at - 1));
    let functions = String::from(".func f0() { again: bra again; }") + &String::from_iter(calls);
    assert!(polls(&module(&functions, DEFAULTS, "call f1999, ();")));
}

#[test]
fn braces_or_bytes_past_the_limit_are_refused() {
    let braces = "{".repeat(100_000) + &"}".repeat(100_000);
    assert!(matches!(
        causes(&module("", DEFAULTS, &braces))[..],
        [Cause::Unreadable(_)]
    ));
    // Memory that is never touched takes no room.
    let huge = String::from_utf8(vec![0; LARGEST_MODULE + 1]).unwrap();
    assert_eq!(finish(&huge).unwrap_err(), Error::TooLarge(huge.len()));
}
