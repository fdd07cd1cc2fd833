use super::{HEAD, accepts, expand, kernel, module, refuses, verdict};
use crate::check_ptx;

#[test]
fn a_collective_is_safe_until_the_first_poll() {
    accepts("", "BARRIER SHUFFLE POLL");
    refuses("", "POLL BARRIER");
    refuses("", "POLL SHUFFLE");
}

#[test]
fn a_meeting_vouches_for_its_own_group_until_the_next_poll() {
    accepts("", "POLL MEET_BLOCK BARRIER SHUFFLE BARRIER");
    accepts("", "POLL MEET_WARP SHUFFLE");
    refuses("", "POLL MEET_WARP BARRIER");
    refuses("", "POLL MEET_BLOCK POLL SHUFFLE");
    refuses("", "POLL MEET_WARP SHUFFLE PART SHUFFLE");
}

#[test]
fn each_kind_of_collective_names_its_fix() {
    for (instruction, fix) in [
        ("bar.warp.sync -1", "meet!(warp)"),
        ("vote.sync.all.pred %p, %p, -1", "meet!(warp)"),
        ("match.any.sync.b32 %r1, %r1, -1", "meet!(warp)"),
        ("redux.sync.add.u32 %r1, %r1, -1", "meet!(warp)"),
        (
            "ldmatrix.sync.aligned.m8n8.x1.shared::cta.b16{%r1}, [%rd1]",
            "meet!(warp)",
        ),
        ("@!%p barrier.red.popc.u32 %r1, 0, %p", "meet!(block)"),
        (
            "mbarrier.try_wait.shared::cta.b64 %p, [%rd1], %rd2",
            "meet!(block)",
        ),
        ("barrier.cluster.wait", "between_launches"),
    ] {
        let refusal = verdict(&module("", &format!("POLL {instruction};"))).unwrap_err();
        assert!(
            refusal.to_string().contains(fix),
            "{instruction}: {refusal}"
        );
    }
}

#[test]
fn a_poll_reaches_the_top_of_its_loop() {
    refuses("", "top: BARRIER POLL @%p bra top;");
    accepts("", "top: MEET_BLOCK BARRIER POLL @%p bra top;");
    accepts("", "top: BARRIER @%p bra top; POLL");
}

#[test]
fn a_meeting_on_only_one_path_is_not_enough() {
    refuses("", "POLL @%p bra on; MEET_BLOCK on: BARRIER");
}

#[test]
fn a_branch_in_an_endless_loop_loses_nobody() {
    accepts(
        "",
        "top: POLL MEET_BLOCK @%p bra on; BARRIER on: BARRIER bra.uni top;",
    );
}

#[test]
fn returning_or_trapping_is_no_cut() {
    accepts("", "@%p ret; @%p trap; @%p exit; BARRIER POLL");
}

#[test]
fn a_predicated_cut_breaks_the_block() {
    refuses("", "@%p CUT BARRIER");
}

#[test]
fn threads_that_meet_on_their_way_out_are_lost_to_the_others() {
    refuses("", "@%p bra on; MEET_WARP SHUFFLE CUT on: BARRIER");
    refuses(
        "",
        "top: @%p bra out; BARRIER @%p bra top; ret; out: MEET_WARP CUT",
    );
    refuses("", "@%p bra out; BARRIER out: MEET_WARP CUT");
    accepts("", "@%p bra on; SHUFFLE CUT on: MEET_BLOCK BARRIER");
}

#[test]
fn a_branch_that_rejoins_before_the_next_meeting_loses_nobody() {
    accepts(
        "",
        "@%p bra else; bra on; else: @%p bra else; on: BARRIER CUT",
    );
}

#[test]
fn every_target_of_a_table_is_followed() {
    let table = "table: .branchtargets a, b;";
    let cases = "brx.idx %r1, table; a: ret; b: BARRIER";
    accepts("", &format!("{table} {cases}"));
    refuses("", &format!("POLL {table} {cases}"));
    refuses("", &format!("{table} POLL {cases}"));
    refuses(
        "",
        &format!("{table} brx.idx %r1, table; a: CUT b: BARRIER"),
    );
}

#[test]
fn copies_of_inline_assembly_keep_their_labels_apart() {
    let spin = "{ again: @%p bra again; }";
    accepts("", &format!("{spin} BARRIER POLL {spin}"));
    refuses("", &format!("@%p bra on; {spin} CUT on: BARRIER {spin}"));
}

#[test]
fn a_function_is_judged_at_each_call() {
    let sync = ".func sync() { BARRIER ret; }";
    accepts(sync, "call sync; POLL MEET_BLOCK call.uni sync, ();");
    refuses(sync, "call sync; POLL call sync;");
}

#[test]
fn a_callee_polls_and_meets_for_its_caller() {
    refuses(".func f() { POLL ret; }", "call f; BARRIER");
    let meets = ".func f() { POLL MEET_BLOCK ret; }";
    accepts(meets, "POLL call f; BARRIER");
    refuses(meets, "POLL @%p call f; BARRIER");
}

#[test]
fn a_call_that_only_cuts_breaks_the_block_of_those_who_skip_it() {
    let functions = ".func inner() { CUT exit; } .func quit() { call inner; ret; }";
    refuses(functions, "@%p bra on; call quit; exit; on: BARRIER");
    refuses(functions, "@%p bra on; call quit; on: BARRIER");
    refuses(functions, "@%p call quit; BARRIER");
}

#[test]
fn nothing_follows_a_call_that_only_panics() {
    let body = "POLL @%p bra fail; MEET_BLOCK bra on; fail: call panic; on: BARRIER";
    accepts(".func panic() { trap; exit; }", body);
}

#[test]
fn recursion_is_followed_to_its_end() {
    accepts(".func f() { BARRIER @%p call f; BARRIER ret; }", "call f;");
    refuses(".func f() { BARRIER POLL @%p call f; ret; }", "call f;");
    let mutual = ".func f() { @%p ret; call g; BARRIER ret; } .func g() { call f; POLL ret; }";
    refuses(mutual, "call f;");
}

#[test]
fn a_pointer_may_name_any_function_whose_address_is_taken_and_whose_arguments_fit() {
    let sync = ".func (.param .b32 r) sync(.param .b32 x) { BARRIER ret; }";
    let call = "POLL shape : .callprototype (.param .b32 _) _ (.param .b32 _); call (r), %rd1, (x), shape;";
    accepts(sync, call);
    refuses(sync, &format!("mov.u64 %rd1, sync; {call}"));
    refuses(
        &format!("{sync} .global .u64 table[2] = {{0, sync}};"),
        call,
    );
    accepts(sync, "mov.u64 %rd1, sync; POLL call %rd2, (x, y), other;");
}

#[test]
fn a_pointer_may_send_some_threads_to_a_cut() {
    let functions =
        ".func quit() { CUT } .func stay() { ret; } .global .u64 all[2] = {quit, stay};";
    refuses(functions, "call %rd1, (), shape; BARRIER");
}

#[test]
fn a_function_of_the_drivers_changes_nothing() {
    let vprintf = ".extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);";
    accepts(vprintf, "call.uni (r),\nvprintf,\n(\na,\nb\n); BARRIER");
    refuses(vprintf, "POLL call(r), vprintf, (a, b); BARRIER");
}

#[test]
fn polls_are_found_in_callees() {
    let polls = |body| {
        verdict(&module(".func f() { POLL ret; }", body))
            .unwrap()
            .polls
    };
    assert!(polls("call f;"));
    assert!(!polls("BARRIER"));
}

/// Work that grew with the square of the calls or the branches would take hours here.
#[test]
fn megabytes_of_deep_calls_and_long_kernels_are_checked() {
    const DEPTH: usize = 20_000;
    let mut ptx = HEAD.to_owned();
    for n in 0..DEPTH {
        ptx += &format!(
            ".func f{n}()\n{{\nadd.s32 %r1, %r1, 1;\ncall.uni f{};\nret;\n}}\n",
            n + 1
        );
    }
    ptx += &expand(&format!(".func f{DEPTH}() {{ BARRIER ret; }}\n"));
    let long = "POLL MEET_BLOCK call.uni f0;\n".repeat(DEPTH);
    ptx += &kernel("endless", "", &format!("top: {long} bra top;"));
    ptx += &kernel("late", "", &format!("{long} POLL call f0;"));
    assert!(ptx.len() > 4 << 20);

    let kernels = check_ptx(&ptx).unwrap().kernels;
    assert!(kernels["endless"].is_ok() && kernels["late"].is_err());
}
