//! What cannot be made to stop, or to stop safely, is refused, and the fix that the error gives works.

use cancel_device::options::{CutBy, KernelOptions};

use super::{DEFAULTS, accepted, causes, module};
use crate::{Cause, finish};

const ENDLESS: &str = "again: bra again;";

#[test]
fn hardware_that_a_cut_would_break_is_accepted_only_where_nothing_is_cut() {
    for instruction in [
        "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%r1], 32;",
        "wgmma.fence.sync.aligned;",
        "setmaxnreg.inc.sync.aligned.u32 232;",
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%r1], [%rd1], 16, [%r2];",
    ] {
        let under = |options| causes(&module("", options, &format!("{instruction} {ENDLESS}")));
        assert!(
            matches!(under(DEFAULTS)[..], [Cause::NeedsWholeBlock(_)]),
            "{instruction}"
        );
        assert_eq!(under(KernelOptions::BETWEEN_BLOCKS), [], "{instruction}");
    }
}

#[test]
fn cluster_is_accepted_only_where_no_block_is_skipped() {
    for instruction in [
        "barrier.cluster.arrive;",
        "mapa.u64 %rd1, %rd1, 0;",
        "ld.shared::cluster.u32 %r1, [%r1];",
    ] {
        let under = |options| causes(&module("", options, instruction));
        for options in [DEFAULTS, KernelOptions::BETWEEN_BLOCKS] {
            assert!(
                matches!(under(options)[..], [Cause::NeedsWholeLaunch(_)]),
                "{instruction}"
            );
        }
        assert_eq!(under(KernelOptions::BETWEEN_LAUNCHES), [], "{instruction}");
    }
}

#[test]
fn wait_for_an_mbarrier_polls_or_is_refused() {
    let wait = "wait: mbarrier.try_wait.parity.shared.b64 %p1, [%r1], 0; @!%p1 bra wait;";
    assert!(
        accepted(&module("", DEFAULTS, wait)).kernels()["k"]
            .as_ref()
            .unwrap()
            .polls
    );
    let exempt = format!("mark begin_no_poll\n{wait}\nmark end_no_poll\n{ENDLESS}");
    assert!(matches!(
        causes(&module("", DEFAULTS, &exempt))[..],
        [Cause::UnpolledWait(_)]
    ));
}

#[test]
fn thread_waits_for_its_asynchronous_copies_before_it_may_leave() {
    let finished = accepted(&module(
        "",
        DEFAULTS,
        &format!("cp.async.ca.shared.global [%r1], [%rd1], 4; {ENDLESS}"),
    ));
    let (before, _) = finished
        .ptx()
        .rsplit_once("call __cancel_finish_poll")
        .unwrap();
    assert!(
        before
            .rsplit_once("bra ")
            .unwrap()
            .1
            .contains("cp.async.wait_all;")
    );
}

#[test]
fn every_place_at_fault_is_listed_with_its_line() {
    let body = ".loc 1 10 1\ncall first, ();\n.loc 1 20 1\ncall second, ();";
    let ptx = module(
        ".extern .func first(); .extern .func second();",
        DEFAULTS,
        body,
    ) + ".file 1 \"src/lib.rs\"\n";
    let message = finish(&ptx).unwrap().require_all().unwrap_err().to_string();
    for expected in [
        "at src/lib.rs:10: it calls `first`",
        "at src/lib.rs:20: it calls `second`",
    ] {
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn barrier_that_is_used_with_a_count_and_without_is_refused() {
    let with = |id: u32| {
        causes(&module(
            "",
            DEFAULTS,
            &format!("again: bar.sync 0; bar.sync {id}, 64; bra again;"),
        ))
    };
    assert_eq!((with(0), with(1)), (vec![Cause::SharedBarrier], vec![]));
}

#[test]
fn stand_in_for_a_barrier_that_has_no_room_names_shared_memory() {
    let body = "mov.u32 %r1, tile; again: bar.sync 1, 64; bra again;";
    let with = |bytes: u32| {
        causes(&module(
            &format!(".shared .b8 tile[{bytes}];"),
            DEFAULTS,
            body,
        ))
    };
    assert!(matches!(
        with(48 << 10)[..],
        [Cause::NoRoomInSharedMemory(_)]
    ));
    assert_eq!(with(47 << 10), []);
}

#[test]
fn refused_kernel_leaves_the_others_of_its_module_alone() {
    let refused = module("", DEFAULTS, "mapa.u64 %rd1, %rd1, 0;").replace("k__", "other__");
    let both = module("", DEFAULTS, ENDLESS) + &refused[refused.find(".visible .entry").unwrap()..];
    // The second time it is the finished text that is read.
    let finished = finish(finish(&both).unwrap().ptx()).unwrap();
    assert!(finished.kernels()["k"].is_ok());
    let refusal = finished.kernels()["other"].as_ref().unwrap_err();
    assert!(matches!(
        refusal.problems[0].cause,
        Cause::NeedsWholeLaunch(_)
    ));
}

#[test]
fn kernel_that_lost_its_marks_or_has_another_versions_says_to_rebuild() {
    let ptx = module("", DEFAULTS, ENDLESS);
    let unmarked =
        Vec::from_iter(ptx.lines().filter(|it| !it.contains("__cancel_mark"))).join("\n");
    for ptx in [
        unmarked,
        ptx.replace("mark_kernel, 2,", "mark_kernel, 1,"),
        module("", DEFAULTS, "mark unheard_of"),
    ] {
        assert_eq!(causes(&ptx), [Cause::OtherVersion]);
    }
}

/// An `#[on_cut]` loop with this in its body, and this as its code.
fn on_cut_loop(who: CutBy, body: &str, saving: &str) -> Vec<Cause> {
    let head = format!(
        "mark on_cut, %r1, {}, 0\nsetp.ne.u32 %p1, %r1, 0; @%p1 bra save;",
        1 << 2 | who as u32
    );
    let save = format!("save:\nmark saving\n{saving}\nmark leave");
    causes(&module(
        "",
        DEFAULTS,
        &format!("mark begin_no_poll\nagain:\n{head} {body} bra again; {save}"),
    ))
}

#[test]
fn on_cut_loop_in_which_threads_only_sometimes_meet_must_say_who_is_cut() {
    let sometimes = "@%p2 bar.sync 0;";
    assert_eq!(
        on_cut_loop(CutBy::Barriers, sometimes, ""),
        [Cause::UnclearOnCut]
    );
    for (who, body) in [
        (CutBy::Thread, sometimes),
        (CutBy::Block, sometimes),
        (CutBy::Barriers, "bar.sync 0;"),
    ] {
        assert_eq!(on_cut_loop(who, body, ""), []);
    }
}

#[test]
fn on_cut_code_may_not_meet() {
    for meeting in ["bar.sync 0;", "bar.warp.sync -1;"] {
        assert_eq!(
            on_cut_loop(CutBy::Thread, "", meeting),
            [Cause::MeetingInOnCut]
        );
    }
}
