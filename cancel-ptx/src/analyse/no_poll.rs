//! Where a thread may be within a region that does not poll.
//!
//! A thread counts its regions in a register, and a function gets its caller's count. The optimiser
//! may merge code from inside and outside a region, so this finds the least and the most that the
//! count can be. Where they differ, a gate looks at the register.

use cancel_device::options::KernelOptions;

use super::calls::Calls;
use crate::ir::{BlockId, Depth, Instruction};
use crate::program::{KERNEL, Program};

/// A count above this is taken to have no limit, so that the analysis ends.
const DEEPEST: u32 = 8;

/// Sets the [`Depth`] of every block that the kernel can reach.
pub fn set_depths(program: &mut Program, calls: &Calls, options: KernelOptions) {
    let mut known = Vec::from_iter(
        program
            .functions
            .iter()
            .map(|it| vec![None::<Depth>; it.len()]),
    );
    let start = u32::from(options.runs_whole());
    let mut pending = vec![(
        KERNEL,
        BlockId::ENTRY,
        Depth {
            least: start,
            most: start,
        },
    )];
    while let Some((at, block, arriving)) = pending.pop() {
        let before = known[at][block.index()];
        let depth = before.map_or(arriving, |before| Depth {
            least: before.least.min(arriving.least),
            most: before.most.max(arriving.most),
        });
        if before == Some(depth) {
            continue;
        }
        known[at][block.index()] = Some(depth);
        let function = &mut program.functions[at];
        function[block].depth = depth;
        let sites = &calls.sites[at];
        let here = sites[sites.partition_point(|site| site.block < block)..].iter();
        let callees = here.take_while(|site| site.block == block);
        pending.extend(callees.map(|site| (site.callee, BlockId::ENTRY, depth)));
        let change = function[block]
            .code
            .last()
            .and_then(Instruction::no_poll_change);
        let after = changed(depth, change.unwrap_or(0));
        pending.extend(
            function[block]
                .end
                .successors()
                .map(|next| (at, next, after)),
        );
    }
}

fn changed(depth: Depth, change: i64) -> Depth {
    let add = |count: u32| {
        i64::from(count)
            .saturating_add(change)
            .clamp(0, u32::MAX.into()) as u32
    };
    Depth {
        least: add(depth.least).min(DEEPEST),
        most: if depth.most.max(add(depth.most)) > DEEPEST {
            u32::MAX
        } else {
            add(depth.most)
        },
    }
}
