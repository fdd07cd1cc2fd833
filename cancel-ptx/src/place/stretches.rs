//! Looks at the bell within long straight code. Only speed rests on these.

use super::loops::SHORT_RUN;
use crate::analyse::flow::Flow;
use crate::analyse::weight::weight;
use crate::ir::{BlockId, Function, Instruction};
use crate::slow_path::BELLS;

/// No look is added if the stretch ends within this weight anyway.
const SHORTEST_REST: u64 = SHORT_RUN / 2;
/// So much arithmetic must lie between a store and a look, which then cannot fall within a copy.
const AFTER_STORE: u64 = 32;
/// The bell is read up to so many instructions before the branch on it, which hides its latency.
const LEAD: usize = 48;
/// The analyses look for a branch's test among so many instructions before it.
const TEST_LEN: usize = 4;

pub fn cut(function: &mut Function) {
    let flow = Flow::new(function);
    let ahead = weights_ahead(function, &flow);
    let mut behind = vec![0; function.len()];
    let mut places = Vec::new();
    for &block in &flow.order {
        // A loop either reads its bell on the way round, or is short.
        let before = flow.predecessors(block).iter();
        let mut since = match before.clone().any(|&from| flow.retreats(from, block)) {
            true => 0,
            false => before.map(|from| behind[from.index()]).max().unwrap_or(0),
        };
        let (code, mut remaining) = (&function[block].code, ahead[block.index()]);
        let mut hazards = Hazards::default();
        for (index, instruction) in code.iter().enumerate() {
            let may_cut = function[block].depth.always_polls()
                && index + TEST_LEN < code.len()
                && hazards.are_past();
            if may_cut && since >= SHORT_RUN && remaining >= SHORTEST_REST {
                places.push((block, index, index - hazards.straight.min(LEAD)));
                since = 0;
            }
            hazards.pass(function, instruction);
            let own = weight(instruction);
            since = if reads_bell(instruction) {
                0
            } else {
                since + own
            };
            remaining = remaining.saturating_sub(own);
        }
        behind[block.index()] = since;
    }
    for (block, index, read_at) in places.into_iter().rev() {
        let lead = Vec::from_iter(function[block].code.drain(read_at..index));
        function.insert(block, read_at, |builder| {
            let bell = builder.read_bell_afresh();
            builder.extend(lead);
            builder.heed(bell);
        });
    }
    function.remove_unreachable();
}

fn reads_bell(instruction: &Instruction) -> bool {
    instruction.names().any(|it| it == BELLS)
}

/// For each block, the most that can run from its start until the bell is read or a loop goes round.
fn weights_ahead(function: &Function, flow: &Flow) -> Vec<u64> {
    let mut ahead = vec![0; function.len()];
    for &block in flow.order.iter().rev() {
        let code = &function[block].code;
        let own: u64 = code
            .iter()
            .take_while(|it| !reads_bell(it))
            .map(weight)
            .sum();
        let goes_on = |&to: &BlockId| !flow.retreats(block, to) && !code.iter().any(reads_bell);
        let later = function[block].end.successors().filter(goes_on);
        ahead[block.index()] = own + later.map(|to| ahead[to.index()]).max().unwrap_or(0);
    }
    ahead
}

/// What the instructions so far in a block say against a look just here.
#[derive(Default)]
struct Hazards {
    /// The arithmetic since the last store, or since the block's start.
    computed: u64,
    /// The instructions since the last that had to do with a call.
    straight: usize,
    /// A call's arguments are being stored.
    is_in_call: bool,
}

impl Hazards {
    fn pass(&mut self, function: &Function, instruction: &Instruction) {
        let (name, is_call) = (instruction.name(), instruction.as_call().is_some());
        self.straight += 1;
        if is_call || function.uses_call_param(instruction) {
            *self = Self {
                is_in_call: name == "st",
                ..Self::default()
            };
        } else if name == "st" {
            self.computed = 0;
        } else if instruction.is_pure() && !matches!(name, "mov" | "cvt" | "cvta" | "add") {
            self.computed += 1;
        }
    }

    fn are_past(&self) -> bool {
        self.computed >= AFTER_STORE && !self.is_in_call
    }
}
