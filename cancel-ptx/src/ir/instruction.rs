//! Instructions, as far as their syntax goes.

use std::fmt;

use super::{Reg, Text};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Reg(Reg),
    Int(i64),
    /// A variable, function, label, special register or floating-point literal.
    Name(Text),
    /// Only within a compound.
    Punctuation(char),
    /// An address, a vector or anything else that is written as several tokens.
    Compound(Vec<Operand>),
    /// The results or the arguments of a call.
    List(Vec<Operand>),
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

impl Operand {
    /// The tokens that it is made of.
    pub fn pieces(&self) -> impl Iterator<Item = &Operand> {
        self.items().iter().flat_map(Self::items)
    }

    fn items(&self) -> &[Operand] {
        match self {
            Self::Compound(items) | Self::List(items) => items,
            single => std::slice::from_ref(single),
        }
    }

    pub fn registers(&self) -> impl Iterator<Item = Reg> {
        self.pieces().filter_map(Self::as_reg)
    }

    pub fn as_reg(&self) -> Option<Reg> {
        match self {
            &Self::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    pub fn as_name(&self) -> Option<&str> {
        match self {
            Self::Name(name) => Some(name),
            _ => None,
        }
    }

    pub fn is_address(&self) -> bool {
        self.items().first() == Some(&Self::Punctuation('['))
    }

    /// The base and the offset of an address such as `[%rd1+8]`.
    pub fn as_address(&self) -> Option<(&Operand, i64)> {
        use Operand::{Int, Punctuation as P};
        match self.items() {
            [P('['), base, P(']')] => Some((base, 0)),
            [P('['), base, P('+'), Int(offset), P(']')] => Some((base, *offset)),
            [P('['), base, P('+'), P('-'), Int(offset), P(']')]
            | [P('['), base, P('-'), Int(offset), P(']')] => Some((base, offset.wrapping_neg())),
            _ => None,
        }
    }

    /// Writes it with each register as `reg` does.
    pub fn write(
        &self,
        f: &mut fmt::Formatter<'_>,
        reg: &impl Fn(Reg, &mut fmt::Formatter<'_>) -> fmt::Result,
    ) -> fmt::Result {
        match self {
            &Self::Reg(register) => reg(register, f),
            Self::Int(number) => write!(f, "{number}"),
            Self::Name(name) => f.write_str(name),
            Self::Punctuation(',') => f.write_str(", "),
            Self::Punctuation(mark) => write!(f, "{mark}"),
            Self::Compound(pieces) => pieces.iter().try_for_each(|piece| piece.write(f, reg)),
            Self::List(items) => {
                f.write_str("(")?;
                for (at, item) in items.iter().enumerate() {
                    f.write_str(if at == 0 { "" } else { ", " })?;
                    item.write(f, reg)?;
                }
                f.write_str(")")
            }
        }
    }
}

/// For templates.
impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, &|reg, f| reg.fmt(f))
    }
}

/// The `@p` or `@!p` before an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    pub predicate: Reg,
    pub is_negated: bool,
}

impl From<Reg> for Guard {
    fn from(predicate: Reg) -> Self {
        Self {
            predicate,
            is_negated: false,
        }
    }
}

/// What a `.loc` says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// Any statement within a block: an instruction that is no jump, a mark, or a `.pragma`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub guard: Option<Guard>,
    /// With its modifiers, such as `ld.global.u32`.
    pub opcode: Text,
    pub operands: Vec<Operand>,
    pub source: Option<Source>,
}

/// The operands of a `call`.
pub struct Call<'a> {
    pub results: &'a [Operand],
    /// A function's name, or a register.
    pub target: &'a Operand,
    pub arguments: &'a [Operand],
}

const PRAGMA: &str = ".pragma";
const NO_UNROLL: &str = "\"nounroll\"";

impl Instruction {
    pub fn pragma(strings: &str) -> Self {
        Self {
            guard: None,
            opcode: PRAGMA.into(),
            operands: vec![Operand::Name(strings.into())],
            source: None,
        }
    }

    /// At the start of a loop's header, it keeps ptxas from unrolling the loop.
    pub fn no_unroll() -> Self {
        Self::pragma(NO_UNROLL)
    }

    pub fn is_pragma(&self) -> bool {
        &*self.opcode == PRAGMA
    }

    pub fn is_no_unroll(&self) -> bool {
        self.is_pragma() && self.operands[0].as_name() == Some(NO_UNROLL)
    }

    /// The opcode without its modifiers.
    pub fn name(&self) -> &str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    pub fn modifiers(&self) -> impl DoubleEndedIterator<Item = &str> {
        let rest = self.opcode.split_once('.').map_or("", |(_, rest)| rest);
        // `.shared::cta` and `.param::func` count as their state space.
        rest.split('.')
            .map(|word| word.split("::").next().unwrap_or(word))
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers().any(|word| word == modifier)
    }

    /// Whether it is exactly this, with no guard.
    pub fn is(&self, opcode: &str, operands: &[Operand]) -> bool {
        self.guard.is_none() && *self.opcode == *opcode && self.operands == operands
    }

    pub fn as_call(&self) -> Option<Call<'_>> {
        match &self.operands[..] {
            [Operand::List(results), target, Operand::List(arguments), ..] => Some(Call {
                results,
                target,
                arguments,
            }),
            _ => None,
        }
    }

    /// The registers that it may write. A destination is always an instruction's first operand.
    pub fn writes(&self) -> impl Iterator<Item = Reg> {
        let only_reads = match self.name() {
            "bar" | "barrier" => !self.has("red"),
            name => matches!(name, "nanosleep" | "stackrestore" | "pmevent"),
        };
        let first = self.operands.first();
        let destination = first.filter(|first| !only_reads && !first.is_address());
        destination.into_iter().flat_map(Operand::registers)
    }

    /// All the registers that it names.
    pub fn registers(&self) -> impl Iterator<Item = Reg> {
        let guard = self.guard.map(|guard| guard.predicate);
        self.operands
            .iter()
            .flat_map(Operand::registers)
            .chain(guard)
    }

    /// All the variables, functions and special registers that it names.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let pieces = self.operands.iter().flat_map(Operand::pieces);
        pieces.filter_map(Operand::as_name)
    }

    /// Its first operand that is an address.
    pub fn address(&self) -> Option<&Operand> {
        self.operands.iter().find(|operand| operand.is_address())
    }
}
