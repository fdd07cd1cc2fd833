//! Makes the code that runs with a spin lock held a region that does not poll.

use std::collections::BTreeMap;

use crate::analyse::locks::sections;
use crate::ir::{Builder, Function};
use crate::tidy::change_depth;

pub fn protect(function: &mut Function) {
    let (mut entries, mut releases) = (BTreeMap::new(), BTreeMap::<_, BTreeMap<_, _>>::new());
    for section in sections(function) {
        for edge in section.entries {
            *entries.entry(edge).or_insert(0) += 1;
        }
        for at in section.releases {
            *releases
                .entry(at.block)
                .or_default()
                .entry(at.index)
                .or_insert(0) -= 1;
        }
    }
    for ((from, to), locks) in entries {
        let between = function.split_edge(from, to);
        change_depth(&mut Builder::at_end(function, between), locks);
    }
    for (block, changes) in releases {
        let mut indices = 0..;
        function.rewrite_block(
            block,
            |_| true,
            |builder, instruction| {
                builder.push(instruction);
                if let Some(&change) = indices.next().and_then(|index| changes.get(&index)) {
                    change_depth(builder, change);
                }
            },
        );
    }
    function.remove_unreachable();
}
