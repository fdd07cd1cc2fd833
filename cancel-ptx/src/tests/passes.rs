//! Each pass on its own. A file in `passes/` has a kernel's body, and below it what the pass makes of
//! that. `UPDATE_EXPECT=1` rewrites the lower halves.

use std::path::Path;

use super::{DEFAULTS, KERNEL, module};
use crate::analyse::calls::Calls;
use crate::analyse::no_poll::set_depths;
use crate::ir::Function;
use crate::parse::Module;
use crate::program::{self, Program};
use crate::{passes, place, repair};

/// What is above this line in a file comes before the kernel.
const BODY: &str = "// The kernel:\n";
const RESULT: &str = "// Becomes:\n";

/// The module that a file describes.
pub fn input(file: &str) -> String {
    let (before, _) = file.split_once(RESULT).unwrap();
    let (functions, body) = before.split_once(BODY).unwrap_or(("", before));
    module(functions, DEFAULTS, body)
}

/// The function, without its declarations, its signature, and the passing of arguments to the slow path.
fn outline(function: &Function) -> String {
    let text = format!("{}\n{}", function.header, function.body()).replace("__cancel_", "");
    let is_noise = |line: &&str| {
        let start = ["\t.reg", "\t.param", "\t{", "\t}"];
        start.iter().any(|it| line.starts_with(it)) && !line.contains("mark_")
            || line.contains("mark_kernel")
            || line.contains("mark_result")
    };
    let mut lines = Vec::<&str>::new();
    for line in text.lines().filter(|line| !is_noise(line)) {
        let is_slow_path =
            |name: &str| crate::ir::Routine::named(&format!("__cancel_{name}")).is_some();
        if line.starts_with("\tcall") && line.split([' ', ',']).any(is_slow_path) {
            while lines
                .pop_if(|it| {
                    it.contains("st.param") || it.contains("[launch+") || it.contains("[%job+")
                })
                .is_some()
            {}
            lines.push(line.rsplit_once(", (").unwrap().0);
        } else {
            lines.push(line);
        }
    }
    lines.join("\n").replace('\t', "    ") + "\n"
}

fn check(name: &str, pass: impl FnOnce(&mut Program)) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("src/tests/passes/{name}.ptx"));
    let file = std::fs::read_to_string(&path).unwrap();
    let Ok(mut program) = Program::read(&Module::parse(&input(&file)).unwrap(), KERNEL) else {
        panic!("the kernel cannot be read");
    };
    let calls = Calls::new(&program);
    set_depths(&mut program, &calls, DEFAULTS);
    pass(&mut program);
    let result = String::from_iter(program.functions.iter().map(outline));
    let (before, _) = file.split_once(RESULT).unwrap();
    expect_test::expect_file![path].assert_eq(&[before, RESULT, &result].concat());
}

fn kernel(program: &mut Program) -> &mut Function {
    &mut program.functions[program::KERNEL]
}

fn all(program: &Program) -> Vec<bool> {
    vec![true; program.functions.len()]
}

fn gate(program: &mut Program) {
    (program.functions.iter_mut()).for_each(place::normalise::add_preheaders_and_latches);
    passes::gate_loops_and_calls(program, &mut all(program));
}

fn expand(program: &mut Program) {
    let calls_meet = vec![None; kernel(program).len()];
    assert!(place::marks::expand(kernel(program), &calls_meet).is_empty());
}

fn expand_and_repair(program: &mut Program) {
    expand(program);
    repair::repair(program);
}

/// A test for each file.
macro_rules! cases {
    ($($name:ident: $pass:expr;)*) => {
        $(#[test]
        fn $name() {
            check(stringify!($name), $pass);
        })*

        /// The names of the files and their text.
        pub const FILES: &[(&str, &str)] =
            &[$((stringify!($name), include_str!(concat!("passes/", stringify!($name), ".ptx")))),*];
    };
}

cases! {
    reading_removes_false_exits: |_| {};
    call_through_a_pointer_is_made_direct: |program| {
        assert!(place::pointers::call_directly(program, &Calls::new(program), &all(program)).is_ok());
    };
    spin_lock_becomes_a_region: |program| place::locks::protect(kernel(program));
    hash_insertion_is_no_lock: |program| place::locks::protect(kernel(program));
    small_cycle_is_left_one_way_in: |program| place::normalise::keep_one_entry(kernel(program));
    cycle_with_two_ways_in_burns_fuel: |program| place::cycles::gate_irreducible(kernel(program));
    poll_marks_are_expanded: expand;
    short_loop_is_left_alone: gate;
    counted_loop_is_unrolled: gate;
    search_loop_is_copied: gate;
    barrier_loop_runs_in_place: gate;
    nest_is_weighed_beforehand: gate;
    recursion_is_gated_at_some_depths: |program| {
        program.functions[1].circumstances.is_recursive = true;
        gate(program);
        assert!(place::state::pass_on(program, &Calls::new(program), None).is_ok());
    };
    few_calls_get_a_routine_each: |program| {
        expand(program);
        place::call_sites::separate(kernel(program));
    };
    entry_polls_by_warp: |program| place::entry::by_warp(kernel(program));
    entry_polls_by_block: |program| place::entry::by_block(kernel(program), 2);
    first_barrier_after_a_cut_counts_heads: expand_and_repair;
    shuffle_after_a_cut_counts_heads: expand_and_repair;
    shuffles_apart_look_for_a_cut: expand_and_repair;
    copied_barrier_is_unaligned: expand_and_repair;
    counted_barrier_gets_a_stand_in: expand_and_repair;
}
