//! PTX that rustc_codegen_nvvm made from kernels of the benchmark and of the tests.

use super::accepted;
use crate::Finished;

pub const LOOPS: &str = include_str!("nvvm/loops.ptx");
pub const WHOLE: &str = include_str!("nvvm/whole.ptx");

/// How many gates the function has whose name contains `name`, as the module last defines it.
fn gates(finished: &Finished, name: &str) -> usize {
    let module = crate::parse::Module::parse(finished.ptx()).unwrap();
    let found = module
        .definitions
        .iter()
        .rfind(|it| it.header.name.contains(name));
    finished.ptx()[found.unwrap().span.clone()]
        .matches("call __cancel_finish_poll")
        .count()
}

#[test]
fn every_kernel_is_accepted_and_polls() {
    for (ptx, count) in [(LOOPS, 8), (WHOLE, 4)] {
        let finished = accepted(ptx);
        assert_eq!(
            finished
                .kernels()
                .values()
                .flatten()
                .filter(|it| it.polls)
                .count(),
            count
        );
    }
}

#[test]
fn finishing_again_changes_nothing() {
    let finished = accepted(LOOPS);
    assert_eq!(accepted(LOOPS).ptx(), finished.ptx());
    assert_eq!(accepted(finished.ptx()).ptx(), finished.ptx());
}

#[test]
fn functions_stay_as_they_were_for_plain_kernels() {
    let (module, finished) = (crate::parse::Module::parse(LOOPS).unwrap(), accepted(LOOPS));
    let functions = Vec::from_iter(module.definitions.iter().filter(|it| !it.header.is_kernel));
    assert!(!functions.is_empty());
    assert!(
        functions
            .iter()
            .all(|it| finished.ptx().contains(&LOOPS[it.span.clone()]))
    );
}

#[test]
fn loops_of_a_fixed_copy_get_no_gate() {
    // Its own loop has one, and so has the rest that the backend split off from that.
    assert_eq!(gates(&accepted(WHOLE), "fixed_copy"), 2);
}

#[test]
fn callee_polls_unless_it_is_under_no_poll_or_a_lock() {
    let finished = accepted(WHOLE);
    let module = crate::parse::Module::parse(finished.ptx()).unwrap();
    for (kernel, is_cut) in [
        ("unprotected", true),
        ("callee_under_no_poll", false),
        ("spin_lock", false),
    ] {
        let Ok(program) = crate::program::Program::read(&module, &format!("{kernel}__cancellable"))
        else {
            panic!("{kernel} cannot be read");
        };
        let callee = &program.functions[1].header.name;
        assert_eq!(gates(&finished, callee) > 0, is_cut, "{kernel}");
    }
}

#[test]
fn only_recursion_asks_for_more_stack_and_nothing_for_shared_memory() {
    for (name, kernel) in accepted(LOOPS).kernels() {
        let kernel = kernel.as_ref().unwrap();
        assert_eq!(
            kernel.added_stack_percent > 0,
            name.starts_with("backtracking"),
            "{name}"
        );
        assert_eq!(kernel.added_shared_bytes, 0, "{name}");
    }
}

/// The driver's time to compile a module grows with its size.
#[test]
fn finished_module_is_at_most_a_few_times_as_large() {
    let statements = |ptx: &str| ptx.matches(';').count();
    assert!(statements(accepted(LOOPS).ptx()) < 6 * statements(LOOPS));
}
