//! What a statement means for control flow and cooperation.

use cancel_device::signature::mark;

pub enum Op {
    /// To any of these places in the function.
    Jump(Vec<usize>),
    Call {
        /// A function, or a register.
        target: String,
        arguments: usize,
    },
    Return,
    /// A trap, or an `exit` that is no cut. Compilers put either after a call that never returns.
    Halt,
    /// A cut thread exits.
    Leave,
    Mark(u32),
    Declare(Vec<u128>),
    Collective(Collective),
}

/// A barrier or collective that cancel-device did not write.
pub struct Collective {
    pub opcode: String,
    /// The mark that must hold when it runs.
    pub needs: u32,
    pub source: Option<Source>,
}

/// A file's number, and a line.
pub type Source = (u32, u32);

/// An instruction or a directive.
pub struct Instruction<'a> {
    pub predicated: bool,
    pub opcode: &'a str,
    pub operands: &'a str,
}

impl<'a> Instruction<'a> {
    pub fn new(text: &'a str) -> Self {
        let guard = text.strip_prefix('@');
        let unguarded = guard.map(|guard| guard.trim_start_matches(['!', ' ']));
        let text = unguarded.map_or(text, |text| first_word(text).1);
        let (opcode, operands) = first_word(text.trim_start());
        Self {
            predicated: guard.is_some(),
            opcode,
            operands,
        }
    }

    /// The labels that it jumps to, if it is a branch.
    pub fn targets(&self) -> Option<impl Iterator<Item = &'a str>> {
        let index = match self.opcode.split('.').next()? {
            "bra" => 0,
            "brx" => 1,
            _ => return None,
        };
        self.operands.split(',').nth(index).map(names)
    }

    /// What any other instruction does. It is `own` if cancel-device wrote it.
    pub fn op(&self, own: bool, source: Option<Source>) -> Option<Op> {
        let mut parts = self.opcode.split('.');
        let needs = match (parts.next()?, parts.next()) {
            ("call", _) => {
                let rest = after_returns(self.operands);
                return Some(Op::Call {
                    target: names(rest).next()?.into(),
                    arguments: first_list(rest).count(),
                });
            }
            ("exit", _) if own => return Some(Op::Leave),
            ("exit" | "trap", _) => return Some(Op::Halt),
            ("ret", _) => return Some(Op::Return),
            _ if own => return None,
            ("barrier", Some("cluster")) => mark::GRID_WHOLE,
            ("bar", Some("warp")) | ("shfl" | "vote", _) => mark::WARP_WHOLE,
            ("bar" | "barrier" | "wgmma" | "setmaxnreg", _)
            | ("mbarrier", Some("try_wait" | "test_wait")) => mark::BLOCK_WHOLE,
            _ if self.opcode.split('.').any(|part| part == "sync") => mark::WARP_WHOLE,
            _ => return None,
        };
        Some(Op::Collective(Collective {
            opcode: self.opcode.into(),
            needs,
            source,
        }))
    }
}

/// What a comment of cancel-device's says.
pub fn note(text: &str) -> Option<Op> {
    let (kind, numbers) = text.split_once(' ')?;
    match kind {
        "mark" => numbers.trim().parse().ok().map(Op::Mark),
        "entry" => {
            let numbers = numbers.split_whitespace().filter_map(|n| n.parse().ok());
            Some(Op::Declare(numbers.collect()))
        }
        _ => None,
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let end = text.find(|char: char| char.is_whitespace() || "({[".contains(char));
    text.split_at(end.unwrap_or(text.len()))
}

/// The identifiers and registers in the text.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    let names = text.split(|char: char| !char.is_alphanumeric() && !"_$%".contains(char));
    names.filter(|name| name.starts_with(|char: char| !char.is_ascii_digit()))
}

/// What follows a leading list of return values, if there is one.
pub fn after_returns(text: &str) -> &str {
    let list = text.trim_start().strip_prefix('(');
    list.and_then(|list| list.split_once(')'))
        .map_or(text, |(_, rest)| rest)
}

/// The items in the first pair of parentheses.
pub fn first_list(text: &str) -> impl Iterator<Item = &str> {
    let list = text.split(['(', ')']).nth(1).unwrap_or_default();
    list.split(',').filter(|item| !item.trim().is_empty())
}
