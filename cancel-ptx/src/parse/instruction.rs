//! Reads one instruction.

use super::tokens::{Token, Tokens, integer};
use crate::Error;
use crate::ir::{Guard, Instruction, Operand, Reg};

/// Reads up to and with the `;`. `resolve` tells what a name stands for.
pub fn instruction(
    tokens: &mut Tokens,
    resolve: &mut impl FnMut(&str) -> Operand,
) -> Result<Instruction, Error> {
    let mut guard = None;
    if tokens.eat("@") {
        let is_negated = tokens.eat("!");
        let Operand::Reg(predicate) = resolve(tokens.peek().text) else {
            return Err(tokens.expected("a predicate register"));
        };
        tokens.take();
        guard = Some(Guard {
            predicate,
            is_negated,
        });
    }
    let mut opcode = String::from(tokens.name()?);
    while tokens.peek().is_directive() {
        opcode += tokens.take().text;
    }
    let is_call = matches!(&*opcode, "call" | "call.uni");
    let mut operands = Vec::new();
    while !tokens.eat(";") {
        if !operands.is_empty() {
            tokens.expect(",")?;
        }
        operands.push(match is_call && tokens.eat("(") {
            true => list(tokens, resolve)?,
            false => operand(tokens, resolve)?,
        });
    }
    if is_call {
        complete_call(&mut operands)
            .ok_or_else(|| tokens.error("the call before this is malformed"))?;
    }
    Ok(Instruction {
        guard,
        opcode: opcode.into(),
        operands,
        source: None,
    })
}

/// Adds the lists that were left out, so that a call always has results, a target and arguments.
fn complete_call(operands: &mut Vec<Operand>) -> Option<()> {
    for at in [0, 2] {
        if !matches!(operands.get(at), Some(Operand::List(_))) {
            (at <= operands.len()).then(|| operands.insert(at, Operand::List(Vec::new())))?;
        }
    }
    matches!(operands[1], Operand::Reg(_) | Operand::Name(_)).then_some(())
}

fn list(tokens: &mut Tokens, resolve: &mut impl FnMut(&str) -> Operand) -> Result<Operand, Error> {
    let mut items = Vec::new();
    while !tokens.eat(")") {
        if !items.is_empty() {
            tokens.expect(",")?;
        }
        items.push(operand(tokens, resolve)?);
    }
    Ok(Operand::List(items))
}

fn operand(
    tokens: &mut Tokens,
    resolve: &mut impl FnMut(&str) -> Operand,
) -> Result<Operand, Error> {
    let (mut pieces, mut depth) = (Vec::new(), 0u32);
    loop {
        match tokens.peek().text {
            "," | ")" | ";" if depth == 0 => break,
            "[" | "{" | "(" => depth += 1,
            "]" | "}" | ")" if depth > 0 => depth -= 1,
            "]" | "}" | ";" => return Err(tokens.expected("the rest of the operand")),
            _ => {}
        }
        push_pieces(tokens.more()?, resolve, &mut pieces);
    }
    Ok(match &pieces[..] {
        [] => return Err(tokens.expected("an operand")),
        [Operand::Punctuation('-'), Operand::Int(number)] => Operand::Int(number.wrapping_neg()),
        [_] => pieces.remove(0),
        _ => Operand::Compound(pieces),
    })
}

fn push_pieces(token: Token, resolve: &mut impl FnMut(&str) -> Operand, pieces: &mut Vec<Operand>) {
    let mut chars = token.text.chars();
    if let Some(number) = integer(token.text) {
        pieces.push(Operand::Int(number as i64));
    } else if token.is_name() {
        // A dot selects part of a register, as in `v.x`.
        let (base, part) = token
            .text
            .split_at(token.text.find('.').unwrap_or(token.text.len()));
        match resolve(base) {
            Operand::Name(_) if !part.is_empty() => pieces.push(Operand::Name(token.text.into())),
            named => {
                pieces.push(named);
                pieces.extend((!part.is_empty()).then(|| Operand::Name(part.into())));
            }
        }
    } else if let (Some(only), None) = (chars.next(), chars.next()) {
        pieces.push(Operand::Punctuation(only));
    } else {
        pieces.push(Operand::Name(token.text.into()));
    }
}

/// The instructions of a piece of this crate's own code, in which registers are written as
/// [`Reg`] displays them.
pub fn template(text: &str) -> Vec<Instruction> {
    let tokens = &mut Tokens::new(text, 0..text.len());
    let resolve =
        &mut |name: &str| Reg::from_template(name).map_or(Operand::Name(name.into()), Operand::Reg);
    let mut code = Vec::new();
    while !tokens.is_done() {
        code.push(instruction(tokens, resolve).unwrap_or_else(|error| panic!("{text}: {error}")));
    }
    code
}
