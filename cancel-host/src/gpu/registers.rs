//! Takes back the registers that polling adds.
//!
//! A few more registers can cost a kernel a resident block, or its block size. So a kernel just
//! above such a limit is compiled again under it. That copy serves the launches that would fail,
//! and those that it alone keeps wholly resident, since their blocks may wait for each other. If it
//! spills next to nothing, it also serves grids that are too large for any.

use super::function::Variant;
use crate::ptx::Entry;

/// Each limit, and how far above it a kernel may be. Down to 64, a block of 384, 512, 640, 768, 896
/// or 1024 threads hangs on it. Below, only occupancy does.
const LIMITS: [(u32, u32); 10] = [
    (168, 24),
    (128, 24),
    (96, 24),
    (80, 24),
    (72, 24),
    (64, 24),
    (56, 16),
    (48, 16),
    (40, 16),
    (32, 8),
];
/// So much is spilled around the polls, and not in the loop.
const HARMLESS_SPILL: u32 = 8;
/// A copy with this many fewer registers has given up more than polling took.
const MOST_TAKEN_BACK: u32 = 16;

/// The symbol and text of each copy to compile, from the most registers to the fewest.
pub fn copies(
    ptx: &str,
    entry: &Entry,
    written: &Variant,
) -> impl Iterator<Item = (String, String)> {
    // Each copy lengthens the load, and a kernel with no polled loop waits for no other block.
    let polls = matches!(&entry.signature, Some(Ok(signature)) if signature.polls);
    let is_just_above = move |&(limit, reach): &(u32, u32)| {
        (polls || limit >= 64) && (limit + 1..=limit + reach).contains(&written.registers)
    };
    LIMITS
        .into_iter()
        .filter(is_just_above)
        .filter_map(|(limit, _)| {
            let symbol = format!("{}_{limit}", entry.symbol);
            let lines: Vec<_> = ptx
                .lines()
                .skip(entry.lines.start)
                .take(entry.lines.len())
                .collect();
            let text = lines.join("\n").replace(&entry.symbol, &symbol);
            let (header, body) = text.split_once('{')?;
            let has_own_bounds = [".maxnreg", ".maxntid", ".reqntid"]
                .iter()
                .any(|bound| header.contains(bound));
            (!has_own_bounds).then(|| (symbol, format!("{header}\n.maxnreg {limit}\n{{{body}\n")))
        })
}

/// Whether the copy is about as fast as the kernel as written, thread for thread.
pub fn is_free(copy: &Variant, written: &Variant) -> bool {
    copy.local_bytes <= written.local_bytes + HARMLESS_SPILL
        && copy.registers + MOST_TAKEN_BACK >= written.registers
}
