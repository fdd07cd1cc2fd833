//! Shows without a GPU that the passes keep a kernel's meaning, and that the verifier is strict.

mod arithmetic;
mod compiled;
mod counted_loops;
mod evaluator;
mod fuzz;
mod input;
mod mutations;
mod nests;
mod passes;
mod refusals;
mod stretches;
mod trial;

use cancel_device::options::KernelOptions;

use crate::{Cause, Finished, finish};

/// A kernel with the bare attribute has these.
const DEFAULTS: KernelOptions = KernelOptions::empty();
/// The name of the kernel in [`module`].
const KERNEL: &str = "k__cancellable";

/// A module with one annotated kernel, whose parameters are `out`, `a` and `b`.
fn module(variables: &str, options: KernelOptions, body: &str) -> String {
    let head = format!("{KERNEL}(.param .u64 out, .param .u64 a, .param .u64 b)");
    (include_str!("kernel.ptx").replace("VARIABLES", variables))
        .replace("HEAD", &head)
        .replace("OPTIONS", &options.bits().to_string())
        .replace("BODY", &spell_out_marks(body))
}

/// Replaces each line such as `mark poll, %r1, 0, 1` with the mark that cancel-device writes.
fn spell_out_marks(code: &str) -> String {
    let spell_out = |line: &str| {
        let Some(mark) = line.trim().strip_prefix("mark ") else {
            return format!("{line}\n");
        };
        let mut parts = mark.split(", ");
        let [name, result, first, second] =
            ["", "%r0", "0", "0"].map(|it| parts.next().unwrap_or(it));
        let marker = format!("__cancel_mark_{name}");
        format!(
            "{{ .reg .b32 {marker}; add.u32 {marker}, {first}, {second}; mov.u32 {result}, 0; }}\n"
        )
    };
    code.lines().map(spell_out).collect()
}

/// The finished module, all of whose kernels must be accepted.
#[track_caller]
fn accepted(ptx: &str) -> Finished {
    let finished = finish(ptx).unwrap_or_else(|error| panic!("{error}\n{ptx}"));
    (finished.require_all()).unwrap_or_else(|refusal| panic!("{refusal}\n{ptx}"));
    finished
}

/// Why the kernel of a [`module`] is refused, if it is.
fn causes(ptx: &str) -> Vec<Cause> {
    let refusal = finish(ptx).unwrap().require_all().err();
    Vec::from_iter(
        refusal
            .into_iter()
            .flat_map(|it| it.problems)
            .map(|it| it.cause),
    )
}
