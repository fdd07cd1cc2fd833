//! Numbers the values that integer registers hold, so that two computations of one value get the
//! same number.
//!
//! Additions and multiplications by constants are kept as one sum. So in
//! `add %r2, %r1, 4; sub %r3, %r2, %r1;` the value of `%r3` is the constant 4.

use rustc_hash::FxHashMap;

pub use super::definitions::Point;
use super::definitions::{Definition, Definitions};
use super::flow::Flow;
use crate::ir::{BlockId, Function, Instruction, Operand, Reg, Text, type_bits};

/// A read is followed through so many instructions at a time, which keeps the stack small.
const DEEPEST_READ: usize = 100;
const MOST_TERMS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Sum(Sum),
    /// An instruction whose result depends on its operands alone.
    Operation(Text, Vec<Value>),
    /// A parameter, an address or a special register: the opcode and operand that read it.
    Input(Text, Operand),
    /// What a register holds at the start of a block that several of its values reach.
    Merge(BlockId, Reg),
    /// What the instruction after this point writes to the register.
    Unknown(Point, Reg),
}

/// A constant, plus values times constants. It wraps. No term is itself a sum.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sum {
    pub constant: u64,
    pub terms: Vec<(Value, u64)>,
}

struct Entry {
    node: Node,
    bits: u32,
    /// The last block in which any part of it is produced.
    block: BlockId,
    /// Registers that were seen to hold it.
    holders: Vec<Reg>,
}

pub struct Values<'f> {
    pub function: &'f Function,
    pub flow: &'f Flow,
    definitions: Definitions<'f>,
    entries: Vec<Entry>,
    by_node: FxHashMap<(Node, u32), Value>,
    by_definition: FxHashMap<(Definition, Reg), Value>,
    depth: usize,
    /// A read that was too deep. Those under way give up, and are tried again after it.
    postponed: Option<(Reg, Point)>,
    /// `cvta` counts as a copy, which is right for telling whether two addresses name one place.
    pub ignores_state_spaces: bool,
}

/// All the bits of a value of this size.
pub fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// The same bits as a signed number.
pub fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

impl<'f> Values<'f> {
    pub fn new(function: &'f Function, flow: &'f Flow) -> Self {
        Self {
            function,
            flow,
            definitions: Definitions::new(function, flow),
            entries: Vec::new(),
            by_node: FxHashMap::default(),
            by_definition: FxHashMap::default(),
            depth: 0,
            postponed: None,
            ignores_state_spaces: false,
        }
    }

    pub fn node(&self, value: Value) -> &Node {
        &self.entries[value.0].node
    }

    pub fn bits(&self, value: Value) -> u32 {
        self.entries[value.0].bits
    }

    /// The value is the same throughout any loop that does not hold this block.
    pub fn block(&self, value: Value) -> BlockId {
        self.entries[value.0].block
    }

    /// A register that holds the value at this point, if one is known.
    pub fn holder(&mut self, value: Value, at: Point) -> Option<Reg> {
        let holders = self.entries[value.0].holders.clone();
        holders.into_iter().find(|&reg| self.read(reg, at) == value)
    }

    /// The opcode and the operands, if it is the result of an operation.
    pub fn operation(&self, value: Value) -> Option<(&str, &[Value])> {
        match self.node(value) {
            Node::Operation(opcode, operands) => Some((opcode, operands)),
            _ => None,
        }
    }

    pub fn as_constant(&self, value: Value) -> Option<u64> {
        match self.node(value) {
            Node::Sum(sum) if sum.terms.is_empty() => Some(sum.constant),
            _ => None,
        }
    }

    pub fn as_sum(&self, value: Value) -> Sum {
        match self.node(value) {
            Node::Sum(sum) => sum.clone(),
            _ => Sum {
                constant: 0,
                terms: vec![(value, 1)],
            },
        }
    }

    pub fn constant(&mut self, constant: u64, bits: u32) -> Value {
        self.sum(constant, &[], bits)
    }

    /// `constant` plus each value times its factor.
    pub fn sum(&mut self, mut constant: u64, parts: &[(Value, u64)], bits: u32) -> Value {
        let mut terms = Vec::new();
        for &(part, factor) in parts {
            let sum = self.as_sum(part);
            constant = constant.wrapping_add(sum.constant.wrapping_mul(factor));
            terms.extend(
                sum.terms
                    .iter()
                    .map(|&(term, own)| (term, own.wrapping_mul(factor))),
            );
        }
        terms.sort_unstable();
        terms.dedup_by(|next, kept| {
            let is_same = next.0 == kept.0;
            kept.1 = kept.1.wrapping_add(if is_same { next.1 } else { 0 });
            is_same
        });
        terms
            .iter_mut()
            .for_each(|(_, factor)| *factor &= mask(bits));
        terms.retain(|&(_, factor)| factor != 0);
        match (constant & mask(bits), &terms[..]) {
            (0, &[(only, 1)]) => only,
            (constant, _) => self.intern(Node::Sum(Sum { constant, terms }), bits),
        }
    }

    pub fn difference(&mut self, from: Value, taken: Value) -> Value {
        self.sum(0, &[(from, 1), (taken, u64::MAX)], self.bits(from))
    }

    pub fn product(&mut self, a: Value, b: Value) -> Value {
        let bits = self.bits(a);
        match [a, b].map(|it| self.as_constant(it)) {
            [Some(factor), _] => self.sum(0, &[(b, factor)], bits),
            [_, Some(factor)] => self.sum(0, &[(a, factor)], bits),
            _ => self.apply(&format!("mul.lo.s{bits}"), &[a, b], bits),
        }
    }

    /// The result, of this size, of an instruction with this opcode.
    pub fn apply(&mut self, opcode: &str, operands: &[Value], bits: u32) -> Value {
        self.intern(Node::Operation(opcode.into(), operands.into()), bits)
    }

    fn intern(&mut self, node: Node, bits: u32) -> Value {
        let last_of = |parts: &mut dyn Iterator<Item = Value>| {
            let blocks = parts.map(|part| self.block(part));
            blocks
                .max_by_key(|&block| self.flow.preorder(block))
                .unwrap_or(BlockId::ENTRY)
        };
        let block = match &node {
            Node::Sum(sum) => last_of(&mut sum.terms.iter().map(|&(term, _)| term)),
            Node::Operation(_, operands) => last_of(&mut operands.iter().copied()),
            Node::Input(..) => BlockId::ENTRY,
            Node::Merge(block, _) | Node::Unknown(Point { block, .. }, _) => *block,
        };
        *self
            .by_node
            .entry((node, bits))
            .or_insert_with_key(|(node, _)| {
                self.entries.push(Entry {
                    node: node.clone(),
                    bits,
                    block,
                    holders: Vec::new(),
                });
                Value(self.entries.len() - 1)
            })
    }

    pub fn read_at_end(&mut self, reg: Reg, block: BlockId) -> Value {
        self.read(reg, Point::end(self.function, block))
    }

    /// The value is the same whatever was read before, so placement and the verifier agree on it.
    pub fn read(&mut self, reg: Reg, at: Point) -> Value {
        let (mut next, mut waiting) = ((reg, at), Vec::new());
        loop {
            let value = self.try_read(next.0, next.1);
            if self.depth > 0 {
                return value;
            }
            next = match self.postponed.take() {
                Some(deeper) => {
                    waiting.push(next);
                    deeper
                }
                None => match waiting.pop() {
                    Some(earlier) => earlier,
                    None => return value,
                },
            };
        }
    }

    fn try_read(&mut self, reg: Reg, at: Point) -> Value {
        let definition = self.definitions.reaching(reg, at);
        if let Some(&known) = self.by_definition.get(&(definition, reg)) {
            return known;
        }
        let bits = self.function.registers.bits(reg);
        let is_integer = matches!(bits, 1 | 16 | 32 | 64);
        if self.depth == DEEPEST_READ {
            self.postponed.get_or_insert((reg, at));
        }
        self.depth += 1;
        let found = match definition {
            _ if !is_integer || self.postponed.is_some() => None,
            Definition::Write(point) => self.result(point, reg, bits),
            Definition::Merge(block) => (self.incoming(block, reg))
                .and_then(|all| all.iter().all(|&one| one == all[0]).then_some(all[0])),
        };
        self.depth -= 1;
        let opaque = match definition {
            Definition::Write(point) => Node::Unknown(point, reg),
            Definition::Merge(block) => Node::Merge(block, reg),
        };
        let value =
            found.unwrap_or_else(|| self.intern(opaque, if is_integer { bits } else { 64 }));
        if self.postponed.is_none() {
            self.by_definition.insert((definition, reg), value);
            self.entries[value.0].holders.push(reg);
        }
        value
    }

    /// The register's values on the ways into the block, unless one of those closes a cycle.
    pub fn incoming(&mut self, block: BlockId, reg: Reg) -> Option<Vec<Value>> {
        let (flow, from) = (self.flow, self.flow.predecessors(block));
        let is_simple = !from.is_empty() && from.iter().all(|&from| !flow.retreats(from, block));
        is_simple.then(|| Vec::from_iter(from.iter().map(|&from| self.read_at_end(reg, from))))
    }

    /// The value of an operand that should have this size.
    pub fn operand(&mut self, operand: &Operand, bits: u32, at: Point) -> Option<Value> {
        match *operand {
            Operand::Reg(reg) if self.function.registers.bits(reg) == bits => {
                Some(self.read(reg, at))
            }
            Operand::Int(number) if bits == 1 => Some(self.constant((number != 0).into(), 1)),
            Operand::Int(number) => Some(self.constant(number as u64, bits)),
            _ => None,
        }
    }

    /// The address that the instruction after this point accesses.
    pub fn address(&mut self, at: Point) -> Option<Value> {
        let (base, offset) = self.function[at.block].code[at.index]
            .address()?
            .as_address()?;
        let base = match base {
            Operand::Name(_) => self.intern(Node::Input("mov.b64".into(), base.clone()), 64),
            _ => self.read(base.as_reg()?, at),
        };
        Some(self.sum(offset as u64, &[(base, 1)], self.bits(base)))
    }

    /// What the instruction after this point writes to `reg`, if it is understood.
    fn result(&mut self, at: Point, reg: Reg, bits: u32) -> Option<Value> {
        let instruction = &self.function[at.block].code[at.index];
        let (destination, sources) = instruction.operands.split_first()?;
        if instruction.guard.is_some() || destination.as_reg() != Some(reg) {
            return None;
        }
        if let Some(opcode) = self.input_opcode(instruction, bits) {
            return Some(self.intern(Node::Input(opcode, sources[0].clone()), bits));
        }
        let sizes = operand_sizes(instruction, bits)?;
        if sizes.len() != sources.len() {
            return None;
        }
        let operands = sources
            .iter()
            .zip(sizes)
            .map(|(source, bits)| self.operand(source, bits, at));
        let operands = operands.collect::<Option<Vec<_>>>()?;
        let constants = Vec::from_iter(operands.iter().map(|&operand| self.as_constant(operand)));
        let is_low = instruction.has("lo");
        let parts = match (instruction.name(), &operands[..], &constants[..]) {
            ("mov", &[a], _) => return Some(a),
            ("cvta", &[a], _) if self.ignores_state_spaces => return Some(a),
            ("add", &[a, b], _) => vec![(a, 1), (b, 1)],
            ("sub", &[a, b], _) => vec![(a, 1), (b, u64::MAX)],
            ("neg", &[a], _) => vec![(a, u64::MAX)],
            ("not", &[a], _) if bits > 1 => vec![(a, u64::MAX), (self.constant(1, bits), u64::MAX)],
            ("shl", &[a, _], &[_, Some(by)]) if by < 64 => vec![(a, 1 << by)],
            ("mul", &[a, b], _) if is_low => return Some(self.product(a, b)),
            ("mad", &[a, b, c], _) if is_low => vec![(self.product(a, b), 1), (c, 1)],
            _ => return Some(self.apply(&instruction.opcode, &operands, bits)),
        };
        let sum = self.sum(0, &parts, bits);
        (self.as_sum(sum).terms.len() <= MOST_TERMS).then_some(sum)
    }

    /// If the instruction reads something that never changes, the opcode that does so.
    fn input_opcode(&self, instruction: &Instruction, bits: u32) -> Option<Text> {
        const STEADY: [&str; 5] = ["%tid", "%ntid", "%ctaid", "%nctaid", "%laneid"];
        let [_, source] = &instruction.operands[..] else {
            return None;
        };
        match (instruction.name(), source) {
            ("mov", Operand::Name(name)) if bits > 1 => {
                let base = name.split('.').next()?;
                let is_address =
                    !name.starts_with(|first: char| first == '%' || first.is_ascii_digit());
                (is_address || STEADY.contains(&base)).then(|| format!("mov.b{bits}").into())
            }
            ("ld", _) if instruction.has("param") => {
                let name = source.as_address()?.0.as_name()?;
                let mut params = self.function.header.params.iter();
                params
                    .any(|param| *param.name == *name)
                    .then(|| instruction.opcode.clone())
            }
            _ => None,
        }
    }
}

/// The size of each source operand, if this is an integer instruction that has no other effect and
/// fills a register of `bits`.
fn operand_sizes(instruction: &Instruction, bits: u32) -> Option<Vec<u32>> {
    let is_integer =
        |ty: &&str| !ty.starts_with('f') && !ty.starts_with("bf") && type_bits(ty) != 0;
    let mut modifiers = instruction.modifiers().rev();
    let size = type_bits(modifiers.next().filter(is_integer)?);
    let others = Vec::from_iter(modifiers);
    let (result, sizes) = match (instruction.name(), &others[..]) {
        ("mov" | "not" | "neg", []) | ("cvta", _) => (size, vec![size]),
        ("add" | "sub" | "and" | "or" | "xor" | "min" | "max" | "div" | "rem", []) => {
            (size, vec![size; 2])
        }
        ("mul", ["lo" | "hi"]) => (size, vec![size; 2]),
        ("mul", ["wide"]) => (2 * size, vec![size; 2]),
        ("mad", ["lo"]) => (size, vec![size; 3]),
        ("mad", ["wide"]) => (2 * size, vec![size, size, 2 * size]),
        ("shl" | "shr", []) => (size, vec![size, 32]),
        ("selp", []) => (size, vec![size, size, 1]),
        ("setp", [_]) => (1, vec![size; 2]),
        ("cvt", [to]) if is_integer(to) => (type_bits(to), vec![size]),
        _ => return None,
    };
    (result == bits && size <= 64).then_some(sizes)
}

/// How a `setp` compares two integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub relation: Relation,
    pub is_signed: bool,
    pub left: Value,
    pub right: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

/// Each relation, its names in PTX, its negation, and itself with the operands swapped.
const RELATIONS: [(Relation, [&str; 2], Relation, Relation); 6] = {
    use Relation::*;
    [
        (Eq, ["eq", "eq"], Ne, Eq),
        (Ne, ["ne", "ne"], Eq, Ne),
        (Lt, ["lt", "lo"], Ge, Gt),
        (Le, ["le", "ls"], Gt, Ge),
        (Gt, ["gt", "hi"], Le, Lt),
        (Ge, ["ge", "hs"], Lt, Le),
    ]
};

impl Comparison {
    pub fn negated(self) -> Self {
        let relation = RELATIONS[self.relation as usize].2;
        Self { relation, ..self }
    }

    pub fn swapped(self) -> Self {
        Self {
            relation: RELATIONS[self.relation as usize].3,
            left: self.right,
            right: self.left,
            ..self
        }
    }
}

impl Values<'_> {
    /// The comparisons that must all hold if the predicate is as `holds` says. They are `complete` if
    /// there is one, and the reverse is true too.
    pub fn implied(&self, predicate: Value, holds: bool) -> (Vec<Comparison>, bool) {
        const MOST_PARTS: usize = 32;
        let (mut found, mut is_complete) = (Vec::new(), true);
        let mut pending = vec![(predicate, holds)];
        for _ in 0..MOST_PARTS {
            let Some((predicate, holds)) = pending.pop() else {
                break;
            };
            match self.operation(predicate) {
                Some(("not.pred", &[inner])) => pending.push((inner, !holds)),
                Some(("xor.pred", &[inner, other])) => {
                    pending.extend(
                        self.as_constant(other)
                            .map(|flips| (inner, holds != (flips == 1))),
                    );
                }
                Some((opcode @ ("and.pred" | "or.pred"), &[a, b]))
                    if holds == (opcode == "and.pred") =>
                {
                    pending.extend([(a, holds), (b, holds)]);
                    is_complete = false;
                }
                _ => found.extend(
                    self.comparison(predicate)
                        .map(|it| if holds { it } else { it.negated() }),
                ),
            }
        }
        (found, is_complete)
    }

    pub fn comparison(&self, predicate: Value) -> Option<Comparison> {
        let (opcode, &[left, right]) = self.operation(predicate)? else {
            return None;
        };
        let (name, ty) = opcode.strip_prefix("setp.")?.split_once('.')?;
        let (relation, names, ..) = RELATIONS
            .into_iter()
            .find(|(_, names, ..)| names.contains(&name))?;
        Some(Comparison {
            relation,
            is_signed: ty.starts_with('s') && name == names[0],
            left,
            right,
        })
    }

    pub fn predicate(&mut self, comparison: Comparison) -> Value {
        let Comparison { left, right, .. } = comparison;
        let name = RELATIONS[comparison.relation as usize].1[0];
        let sign = if comparison.is_signed { 's' } else { 'u' };
        self.apply(
            &format!("setp.{name}.{sign}{}", self.bits(left)),
            &[left, right],
            1,
        )
    }

    /// The predicate that compares two unsigned values.
    pub fn compare(&mut self, left: Value, relation: Relation, right: Value) -> Value {
        self.predicate(Comparison {
            relation,
            is_signed: false,
            left,
            right,
        })
    }

    pub fn select(&mut self, predicate: Value, if_true: Value, if_false: Value) -> Value {
        let bits = self.bits(if_true);
        self.apply(
            &format!("selp.b{bits}"),
            &[if_true, if_false, predicate],
            bits,
        )
    }

    pub fn shift_right(&mut self, value: Value, by: u32) -> Value {
        if by == 0 {
            return value;
        }
        let (bits, by) = (self.bits(value), self.constant(by.into(), 32));
        self.apply(&format!("shr.u{bits}"), &[value, by], bits)
    }
}
