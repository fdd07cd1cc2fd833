//! Reads what comes before a function's body, and the declaration of a variable.

use super::tokens::Tokens;
use crate::Error;
use crate::ir::{Header, Variable, type_bits};

/// The tokens start at `.entry` or `.func`, and are left at the body's `{` or at the `;` of a
/// declaration. `linkage` is what stood before.
pub fn header(tokens: &mut Tokens, linkage: &str) -> Result<Header, Error> {
    let is_kernel = tokens.take().text == ".entry";
    if tokens.eat(".attribute") {
        tokens.expect("(")?;
        let mut depth = 1;
        while depth > 0 {
            match tokens.more()?.text {
                "(" => depth += 1,
                ")" => depth -= 1,
                _ => {}
            }
        }
    }
    let returns = parameters(tokens)?;
    let name = tokens.name()?.into();
    let params = parameters(tokens)?;
    let start = tokens.peek().start;
    while !matches!(tokens.peek().text, "{" | ";") {
        if tokens.more()?.text == ".pragma" {
            tokens.skip_past(";")?;
        }
    }
    Ok(Header {
        linkage: linkage.into(),
        is_kernel,
        returns,
        name,
        params,
        directives: tokens.since(start).into(),
    })
}

fn parameters(tokens: &mut Tokens) -> Result<Vec<Variable>, Error> {
    let mut list = Vec::new();
    if tokens.eat("(") {
        while !tokens.eat(")") {
            if !list.is_empty() {
                tokens.expect(",")?;
            }
            let kind = kind(tokens)?;
            list.push(variable(tokens, &kind)?);
        }
    }
    Ok(list)
}

/// What the variables of one declaration share, such as `.shared .align 4 .b8`.
#[derive(Default)]
pub struct Kind {
    pub text: String,
    /// Of one element, or zero if the type is not known.
    bytes: u64,
    align: Option<u64>,
}

pub fn kind(tokens: &mut Tokens) -> Result<Kind, Error> {
    let (mut kind, mut lanes, mut is_pointer) = (Kind::default(), 1, false);
    while tokens.peek().is_directive() {
        let word = tokens.take().text;
        kind.text.extend([word, " "]);
        match word {
            ".align" => {
                let align = tokens.number()?;
                kind.text += &format!("{align} ");
                // After `.ptr`, it is about what the parameter points to.
                kind.align = kind.align.or((!is_pointer).then_some(align.into()));
            }
            ".ptr" => is_pointer = true,
            ".v2" => lanes = 2,
            ".v4" => lanes = 4,
            _ => kind.bytes = kind.bytes.max(u64::from(type_bits(&word[1..])) / 8),
        }
    }
    kind.bytes *= lanes;
    kind.text.pop();
    Ok(kind)
}

/// A name and its dimensions.
pub fn variable(tokens: &mut Tokens, kind: &Kind) -> Result<Variable, Error> {
    let name = tokens.name()?.into();
    let (start, mut bytes) = (tokens.peek().start, kind.bytes);
    while tokens.eat("[") {
        let len = match tokens.peek().text {
            "]" => 0,
            _ => tokens.number()?,
        };
        bytes = bytes.saturating_mul(len.into());
        tokens.expect("]")?;
    }
    Ok(Variable {
        kind: kind.text.as_str().into(),
        name,
        suffix: tokens.since(start).into(),
        bytes,
        align: kind.align.unwrap_or(kind.bytes).max(1),
    })
}

/// The variables of a statement outside functions, as far as they can be read. ptxas judges the rest.
pub fn declared(tokens: &mut Tokens) -> Vec<Variable> {
    let mut all = Vec::new();
    let Ok(kind) = kind(tokens) else {
        return all;
    };
    // As in `.attribute(.managed)`.
    if tokens.eat("(") && (tokens.skip_past(")").is_err() || self::kind(tokens).is_err()) {
        return all;
    }
    while let Ok(mut variable) = variable(tokens, &kind) {
        let (mut depth, mut elements) = (0, 1u64);
        while let Ok(token) = tokens.more() {
            match token.text {
                "{" | "(" => depth += 1,
                "}" | ")" => depth -= 1,
                "," if depth > 0 => elements += 1,
                "," | ";" => break,
                _ => {}
            }
        }
        // An array may take its length from its initialiser.
        if variable.bytes == 0 && elements > 1 {
            variable.bytes = elements.saturating_mul(kind.bytes);
        }
        all.push(variable);
    }
    all
}
