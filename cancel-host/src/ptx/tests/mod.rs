//! The check on small modules, written out here.

mod flow;
mod parse;

use cancel_device::control::Launch;
use cancel_device::signature::{PROTOCOL, mark};

use crate::{Accepted, Error, Result, check_ptx};

const HEAD: &str = ".version 7.0\n.target sm_75\n.address_size 64\n";

/// Spells out the words that stand for cancel-device's own lines.
fn expand(text: &str) -> String {
    let mark = |mark| format!("\n// cancel:mark {mark}\n");
    text.replace(
        "POLL",
        &format!("{} {{ @!%p bra on; CUT on: }}", mark(mark::POLL)),
    )
    .replace("CUT", "\nexit; // cancel:own\n")
    .replace("MEET_WARP", &mark(mark::WARP_WHOLE))
    .replace("MEET_BLOCK", &mark(mark::BLOCK_WHOLE))
    .replace("PART", &mark(mark::BROKEN))
    .replace("BARRIER", "bar.sync 0;")
    .replace("SHUFFLE", "shfl.sync.bfly.b32 %r1, %r1, 1, 31, -1;")
}

/// A cancellable kernel, with `params` before the hidden one.
fn kernel(name: &str, params: &str, body: &str) -> String {
    let (hidden, body) = (size_of::<Launch>(), expand(body));
    format!(
        ".visible .entry {name}__cancellable({params} .param .align 8 .b8 launch[{hidden}])\n{{\n\
         // cancel:entry {PROTOCOL} 0 0 0 0 0 0\n{body}\nret;\n}}\n"
    )
}

/// A module of `functions` and a kernel `k`.
fn module(functions: &str, body: &str) -> String {
    format!("{HEAD}{}\n{}", expand(functions), kernel("k", "", body))
}

fn verdict(ptx: &str) -> Result<Accepted> {
    check_ptx(ptx).expect("a whole module").kernels["k"].clone()
}

#[track_caller]
fn accepts(functions: &str, body: &str) {
    assert_eq!(verdict(&module(functions, body)).err(), None);
}

#[track_caller]
fn refuses(functions: &str, body: &str) {
    let verdict = verdict(&module(functions, body));
    assert!(
        matches!(verdict, Err(Error::HiddenCollective { .. })),
        "{verdict:?}"
    );
}
