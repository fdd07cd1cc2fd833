//! Collects a function's operations, and turns its labels into places.

use std::collections::HashMap;

use super::instruction::{Instruction, Op, Source, names};

#[derive(Default)]
pub struct Body {
    ops: Vec<Op>,
    scope: Scope,
    /// Copies of one piece of inline assembly repeat its labels, each within braces of its own.
    outer: Vec<Scope>,
    last_label: String,
}

#[derive(Default)]
struct Scope {
    labels: HashMap<String, usize>,
    /// The place of each jump whose label is yet to be looked up.
    jumps: Vec<(usize, String)>,
}

impl Body {
    pub fn open(&mut self) {
        self.outer.push(std::mem::take(&mut self.scope));
    }

    pub fn close(&mut self) {
        let inner = std::mem::replace(&mut self.scope, self.outer.pop().unwrap_or_default());
        for (at, label) in inner.jumps {
            match (inner.labels.get(&label), &mut self.ops[at]) {
                (Some(&place), Op::Jump(places)) => places.push(place),
                _ => self.scope.jumps.push((at, label)),
            }
        }
    }

    pub fn label(&mut self, label: String) {
        self.scope.labels.insert(label.clone(), self.ops.len());
        self.last_label = label;
    }

    pub fn push(&mut self, op: Op) {
        self.ops.push(op);
    }

    pub fn instruction(&mut self, instruction: &Instruction, own: bool, source: Option<Source>) {
        let here = self.ops.len();
        // A predicate is a branch around its instruction.
        let guard = || {
            instruction
                .predicated
                .then(|| Op::Jump(vec![here + 1, here + 2]))
        };
        if instruction.opcode == ".branchtargets" {
            // A table is a jump to all that it lists, which only its label leads to.
            self.ops.push(Op::Jump(vec![here + 2]));
            self.label(self.last_label.clone());
            self.jump(names(instruction.operands));
        } else if let Some(labels) = instruction.targets() {
            self.ops.extend(guard());
            self.jump(labels);
        } else if let Some(op) = instruction.op(own, source) {
            self.ops.extend(guard().into_iter().chain([op]));
        }
    }

    fn jump<'a>(&mut self, labels: impl Iterator<Item = &'a str>) {
        let here = self.ops.len();
        self.scope
            .jumps
            .extend(labels.map(|label| (here, label.into())));
        self.ops.push(Op::Jump(Vec::new()));
    }

    /// `None` if it jumps to a label that it lacks.
    pub fn finish(mut self) -> Option<Vec<Op>> {
        self.close();
        self.scope.jumps.is_empty().then_some(self.ops)
    }
}
