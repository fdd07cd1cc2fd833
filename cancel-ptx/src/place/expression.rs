//! Writes code that computes a [`Value`].

use rustc_hash::FxHashMap;

use crate::analyse::values::{Node, Point, Sum, Value, Values, signed};
use crate::ir::{Instruction, Operand, Registers};
use crate::parse::template;

/// A guard that needs more instructions than this is not worth having.
const LONGEST: usize = 96;

/// Straight-line code that is to run at one point.
pub struct Expression {
    at: Point,
    pub code: Vec<Instruction>,
    computed: FxHashMap<Value, Operand>,
}

impl Expression {
    pub fn at(at: Point) -> Self {
        Self {
            at,
            code: Vec::new(),
            computed: FxHashMap::default(),
        }
    }

    /// Adds what computes the value, unless a part of it is in no register there.
    pub fn compute(
        &mut self,
        values: &mut Values,
        registers: &mut Registers,
        value: Value,
    ) -> Option<Operand> {
        let bits = values.bits(value);
        if let Some(constant) = values.as_constant(value) {
            return Some(Operand::Int(signed(constant, bits.max(2))));
        }
        if let Some(known) = self.computed.get(&value) {
            return Some(known.clone());
        }
        if let Some(holder) = values.holder(value, self.at) {
            return Some(holder.into());
        }
        if self.computed.len() > LONGEST {
            return None;
        }
        let result = registers.fresh(bits);
        self.computed.insert(value, result.into());
        let mut text = String::new();
        match values.node(value).clone() {
            Node::Input(opcode, source) => text = format!("{opcode} {result}, {source};"),
            Node::Operation(opcode, operands) => {
                text = format!("{opcode} {result}");
                for operand in operands {
                    text += &format!(", {}", self.compute(values, registers, operand)?);
                }
                text += ";";
            }
            Node::Sum(Sum { constant, terms }) => {
                let mut total = Operand::Int(signed(constant, bits));
                for (term, factor) in terms {
                    let term = self.compute(values, registers, term)?;
                    text += &match signed(factor, bits) {
                        1 => format!("add.s{bits} {result}, {term}, {total};"),
                        -1 => format!("sub.s{bits} {result}, {total}, {term};"),
                        factor => format!("mad.lo.s{bits} {result}, {term}, {factor}, {total};"),
                    };
                    total = result.into();
                }
            }
            Node::Merge(..) | Node::Unknown(..) => return None,
        }
        self.code.extend(template(&text));
        Some(result.into())
    }
}
