use super::{HEAD, accepts, kernel, module, refuses, verdict};
use crate::ptx::entries;
use crate::{Error, check_ptx};

#[track_caller]
fn is_not_ptx(text: &str) {
    let error = check_ptx(text).expect_err(text);
    assert!(error.to_string().contains("not a whole PTX module"));
}

#[test]
fn comments_and_strings_hold_no_code() {
    accepts(
        "",
        "POLL // BARRIER\n /* }\n BARRIER */ .pragma \"; BARRIER }\";",
    );
    refuses("", "POLL /* // */ BARRIER");
    refuses(".file 1 \"/*\"\n", "POLL BARRIER");
}

#[test]
fn only_the_line_of_an_own_comment_is_trusted() {
    accepts("", "POLL BARRIER // cancel:own");
    refuses("", "POLL BARRIER // cancel:own\n BARRIER");
}

#[test]
fn braces_of_operands_data_and_debug_sections_open_no_function() {
    let around =
        ".global .u32 grid[2][1] = {{1}, {2}};\n.section .debug_str\n{\nname:\n.b8 95\n}\n";
    refuses(around, "POLL { ld.v2.u32 {%r1, %r2}, [%rd1]; } BARRIER");
}

#[test]
fn windows_line_ends_change_nothing() {
    let ptx = module("", "POLL MEET_BLOCK BARRIER");
    assert!(verdict(&ptx.replace('\n', "\r\n")).unwrap().polls);
}

#[test]
fn an_entry_has_its_name_lines_and_parameter_sizes() {
    let params =
        ".param .u8 a, .param .u64 .ptr .align 1 b, .param .align 4 .b8 c[12], .param .f32 d,";
    let ptx = format!(
        "{HEAD}.entry plain()\n.maxntid 32, 1, 1\n{{\n}}\n{}",
        kernel("k", params, "")
    );
    let [plain, k] = &entries(&ptx).unwrap()[..] else {
        panic!("there are two kernels");
    };
    assert_eq!((&*plain.name, plain.lines.clone()), ("plain", 3..7));
    assert!(plain.signature.is_none());
    assert_eq!((&*k.name, &*k.symbol), ("k", "k__cancellable"));
    assert_eq!(k.lines, 7..ptx.lines().count());
    assert_eq!(k.signature.clone().unwrap().unwrap().params, [1, 8, 12, 4]);
}

#[test]
fn a_refusal_names_the_function_and_the_source_line() {
    let functions = ".file 2 \"src/scan.rs\"\n.func _ZN4scan4step17h0123456789abcdefE() {\n.loc 2 14 5\nBARRIER }";
    let ptx = module(functions, "POLL call _ZN4scan4step17h0123456789abcdefE;");
    let message = verdict(&ptx).unwrap_err().to_string();
    for part in ["`k`", "`bar.sync`", "`scan::step`", "src/scan.rs:14"] {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn each_kernel_gets_its_own_verdict() {
    let mut ptx = module(".entry plain() { BARRIER }", "POLL");
    assert_eq!(check_ptx(&ptx).unwrap().require_all(), Ok(()));
    ptx += &kernel("bad", "", "POLL BARRIER");
    let report = check_ptx(&ptx).unwrap();
    assert!(report.kernels.keys().eq(["bad", "k"]));
    assert!(report.kernels["k"].is_ok());
    assert!(
        matches!(report.require_all(), Err(Error::HiddenCollective { kernel, .. }) if kernel == "bad")
    );
}

#[test]
fn a_kernel_without_its_comments_or_of_another_version_is_refused() {
    for (edited, cause) in [
        ("", "lost the comments"),
        ("cancel:entry 99", "another version"),
    ] {
        let refusal = verdict(&module("", "").replace("cancel:entry ", edited)).unwrap_err();
        assert!(refusal.to_string().contains(cause), "{refusal}");
    }
}

#[test]
fn other_text_is_not_taken_for_ptx() {
    for text in [
        "",
        "target/kernels.ptx",
        "fn main() { ünï; }",
        "}}};;::",
        "\x7fELF\0\n.version 7.0",
    ] {
        is_not_ptx(text);
    }
    is_not_ptx(&module("", "bra nowhere;"));
}

#[test]
fn a_module_that_ends_within_a_kernel_is_an_error() {
    let ptx = module("", "POLL ld.v2.u32 {%r1, %r2}, [%rd1]; /* note */ BARRIER");
    for end in ptx.find(".visible").unwrap() + 1..ptx.trim_end().len() {
        is_not_ptx(&ptx[..end]);
    }
}

#[test]
fn damaged_text_never_panics_and_never_invents_a_kernel() {
    let functions =
        ".func (.param .b32 r) f(.param .b8 x[4]) { t: .branchtargets a; brx.idx %r, t; a: ret; }";
    let ptx = module(
        functions,
        "top: POLL mov.u64 %rd, f; @%p call (r), %rd, (x), s; BARRIER bra top;",
    );
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let mut damaged = ptx.clone();
        for _ in 0..3 {
            let at = random.usize(..damaged.len());
            damaged.replace_range(
                at..=at,
                random
                    .choice(["", "{", "}", ";", ":", "(", "\"", "@", "\n"])
                    .unwrap(),
            );
        }
        assert!(check_ptx(&damaged).map_or(0, |report| report.kernels.len()) <= 1);
    }
}
