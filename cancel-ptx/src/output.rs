//! Puts the finished module's text together.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

use cancel_device::control::BELLS;

use crate::ir::Routine;
use crate::parse::Module;
use crate::passes::Rewritten;
use crate::resources::has_room_for_bells;
use crate::slow_path;

/// The first PTX that can take a parameter's address, and the first architecture whose threads have
/// scoped loads and stores.
const OLDEST_VERSION: (u32, u32) = (7, 7);
const OLDEST_TARGET: u32 = 70;

/// The text with each span replaced. The spans do not overlap.
pub fn edited(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(span, _)| span.start);
    let (mut result, mut copied) = (String::with_capacity(text.len()), 0);
    for (span, replacement) in edits {
        result.extend([&text[copied..span.start], &replacement]);
        copied = span.end;
    }
    result + &text[copied..]
}

/// The module with each of these kernels in the place of the one in its span. It is at least of
/// `version`.
pub fn assemble(
    module: &Module,
    kernels: Vec<(Range<usize>, Rewritten)>,
    version: (u32, u32),
) -> String {
    let mut edits = Vec::from_iter(
        kernels
            .iter()
            .map(|(span, _)| (span.clone(), String::new())),
    );
    if !kernels.is_empty() {
        edits.extend(
            module
                .debug_info
                .iter()
                .map(|span| (span.clone(), String::new())),
        );
    }
    let (major, minor) = module.version.value.max(version).max(OLDEST_VERSION);
    edits.push((module.version.span.clone(), format!("{major}.{minor}")));
    if module.target.value < OLDEST_TARGET {
        edits.push((module.target.span.clone(), format!("sm_{OLDEST_TARGET}")));
    }
    let routines = kernels.iter().flat_map(|(_, kernel)| &kernel.routines);
    let mut routines = BTreeSet::from_iter(routines.cloned());
    let polls_by_block = routines.iter().any(|(routine, _)| routine.is_for_block());
    // ptxas would lay our words out after that many bytes of the dynamic shared memory, within it.
    if polls_by_block || kernels.iter().any(|(_, it)| it.block_words.is_some()) {
        edits.extend(
            module
                .dynamic_shared_sizes
                .iter()
                .map(|span| (span.clone(), String::new())),
        );
    }
    let mut text = edited(module.text, edits);

    // At the end, everything that the kernels name has been declared.
    let space = if has_room_for_bells(module) {
        "const"
    } else {
        "global"
    };
    let _ = writeln!(
        text,
        "\n.visible .{space} .align 4 .b32 {}[{BELLS}];",
        slow_path::BELLS
    );
    let _ = writeln!(text, "{}", Routine::relay_text());
    if polls_by_block {
        let (name, bytes) = slow_path::POLLED_AT;
        let _ = writeln!(text, ".shared .align 4 .b8 {name}[{bytes}];");
    }
    let callees = Vec::from_iter(routines.iter().filter_map(|(routine, _)| routine.callee()));
    routines.extend(callees.into_iter().map(|it| (it, it.symbol().into())));
    for (routine, symbol) in &routines {
        let _ = writeln!(text, "{}", routine.text(symbol));
    }
    for (_, kernel) in &kernels {
        if let Some((name, bytes)) = &kernel.block_words {
            let _ = writeln!(text, ".shared .align 4 .b8 {name}[{bytes}];");
        }
        for function in kernel.functions.iter().filter(|it| !it.header.is_kernel) {
            let _ = writeln!(text, "{};", function.header);
        }
        for function in &kernel.functions {
            let _ = write!(text, "{}\n{}", function.header, function.body());
        }
    }
    text
}
