//! Turns PTX into functions, keeping only what bears on control flow and cooperation.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use cancel_device::signature::mark;

use super::statements::{Statement, split};
use crate::{Error, Result};

pub struct Module {
    pub functions: Vec<Function>,
    by_name: HashMap<String, usize>,
    /// The functions whose address is taken, which an indirect call may reach.
    indirect: Vec<usize>,
    pub files: HashMap<u32, String>,
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    pub is_kernel: bool,
    pub params: Vec<usize>,
    pub nodes: Vec<Node>,
    pub lines: Range<usize>,
}

pub struct Node {
    pub op: Op,
    pub predicated: bool,
}

pub enum Op {
    Label(String),
    /// To any of these labels.
    Jump(Vec<String>),
    /// Of a function, or of a register.
    Call(String),
    Return,
    Trap,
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
    /// The file's number and the line.
    pub source: Option<(u32, u32)>,
}

impl Module {
    pub fn parse(ptx: &str) -> Result<Self> {
        let (mut functions, mut files) = (Vec::new(), HashMap::new());
        let (mut current, mut source, mut is_ptx) = (None::<Function>, None, false);
        let mut addresses = BTreeSet::new();
        split(ptx, |statement, line| {
            let (op, predicated) = match statement {
                Statement::Header(header) => {
                    return (current, source) = (function(&header, line), None);
                }
                Statement::End => {
                    let ended = current.take().map(|function| Function {
                        lines: function.lines.start..line + 1,
                        ..function
                    });
                    return functions.extend(ended);
                }
                Statement::Label(label) => (Some(Op::Label(label)), false),
                Statement::Note(text) => (note(&text), false),
                Statement::Text { text, own } => {
                    let mut words = text
                        .split_whitespace()
                        .skip_while(|word| word.starts_with('@'));
                    let opcode = words.next().unwrap_or_default();
                    let mut number = || {
                        words
                            .next()
                            .and_then(|word| word.trim_end_matches(',').parse().ok())
                    };
                    match opcode {
                        ".version" => is_ptx = true,
                        ".loc" => source = number().zip(number()).filter(|&(_, line)| line != 0),
                        ".file" => {
                            files.extend(number().zip(text.split('"').nth(1).map(String::from)))
                        }
                        _ if opcode.starts_with("mov.") || text.contains('=') => {
                            addresses.extend(
                                names(&text)
                                    .filter(|name| !name.starts_with('%'))
                                    .map(String::from),
                            );
                        }
                        _ => {}
                    }
                    let operands = text.split_once(opcode).map_or("", |(_, operands)| operands);
                    (
                        instruction(opcode, operands, own, source),
                        text.starts_with('@'),
                    )
                }
            };
            if let (Some(function), Some(op)) = (&mut current, op) {
                function.nodes.push(Node { op, predicated });
            }
        });
        if !is_ptx || current.is_some() || ptx.contains('\0') {
            return Err(Error::invalid(
                "this is not a whole PTX module: pass the text that the compiler wrote",
            ));
        }
        let by_name: HashMap<_, _> = functions
            .iter()
            .enumerate()
            .map(|(at, f)| (f.name.clone(), at))
            .collect();
        let indirect = addresses
            .iter()
            .filter_map(|name| by_name.get(name).copied())
            .collect();
        Ok(Self {
            functions,
            by_name,
            indirect,
            files,
        })
    }

    /// The functions that a call may reach. None, for one of the driver's such as `vprintf`.
    pub fn callees(&self, target: &str) -> &[usize] {
        match self.by_name.get(target) {
            Some(at) => std::slice::from_ref(at),
            None if target.starts_with('%') => &self.indirect,
            None => &[],
        }
    }

    /// The function, and all that it may call.
    pub fn reachable_from(&self, start: usize) -> BTreeSet<usize> {
        let (mut seen, mut todo) = (BTreeSet::new(), vec![start]);
        while let Some(at) = todo.pop() {
            if seen.insert(at) {
                for node in &self.functions[at].nodes {
                    if let Op::Call(target) = &node.op {
                        todo.extend(self.callees(target));
                    }
                }
            }
        }
        seen
    }
}

/// The identifiers and registers in the text.
fn names(text: &str) -> impl Iterator<Item = &str> {
    let names = text.split(|char: char| !char.is_alphanumeric() && !"_$%".contains(char));
    names.filter(|name| name.starts_with(|char: char| !char.is_ascii_digit()))
}

/// What follows a leading list of return values, if there is one.
fn after_returns(text: &str) -> &str {
    match text
        .trim_start()
        .strip_prefix('(')
        .and_then(|rest| rest.split_once(')'))
    {
        Some((_, rest)) => rest,
        None => text,
    }
}

fn function(header: &str, line: usize) -> Option<Function> {
    let kernel = header.split_once(".entry");
    let rest = after_returns(kernel.or(header.split_once(".func"))?.1);
    let list = rest.split(['(', ')']).nth(1).unwrap_or_default();
    Some(Function {
        name: names(rest).next()?.into(),
        is_kernel: kernel.is_some(),
        params: list.split(',').filter_map(parameter_size).collect(),
        nodes: Vec::new(),
        lines: line..line,
    })
}

/// Of `.param .u64 name` or `.param .align 8 .b8 name[16]`.
fn parameter_size(parameter: &str) -> Option<usize> {
    let bits = parameter.split_whitespace().find_map(|word| {
        word.strip_prefix('.')?
            .strip_prefix(['b', 'u', 's', 'f'])?
            .parse::<usize>()
            .ok()
    })?;
    let count = parameter
        .split(['[', ']'])
        .nth(1)
        .map_or(Some(1), |count| count.parse().ok())?;
    Some(bits / 8 * count).filter(|&size| size != 0)
}

fn note(text: &str) -> Option<Op> {
    let (kind, numbers) = text.split_once(' ')?;
    match kind {
        "mark" => numbers.trim().parse().ok().map(Op::Mark),
        "entry" => Some(Op::Declare(
            numbers
                .split_whitespace()
                .filter_map(|n| n.parse().ok())
                .collect(),
        )),
        _ => None,
    }
}

fn instruction(opcode: &str, operands: &str, own: bool, source: Option<(u32, u32)>) -> Option<Op> {
    let mut parts = opcode.split('.');
    let needs = match (parts.next()?, parts.next()) {
        ("bra", _) | ("", Some("branchtargets")) => {
            return Some(Op::Jump(names(operands).map(String::from).collect()));
        }
        ("brx", _) => {
            return Some(Op::Jump(
                names(operands).skip(1).map(String::from).collect(),
            ));
        }
        ("call", _) => {
            return names(after_returns(operands))
                .next()
                .map(|target| Op::Call(target.into()));
        }
        ("exit", _) if own => return Some(Op::Leave),
        ("ret" | "exit", _) => return Some(Op::Return),
        ("trap", _) => return Some(Op::Trap),
        _ if own => return None,
        ("barrier", Some("cluster")) => mark::GRID_WHOLE,
        ("bar", Some("warp")) => mark::WARP_WHOLE,
        ("bar" | "barrier" | "wgmma" | "setmaxnreg", _)
        | ("mbarrier", Some("try_wait" | "test_wait")) => mark::BLOCK_WHOLE,
        _ if opcode.split('.').any(|part| part == "sync") => mark::WARP_WHOLE,
        _ => return None,
    };
    Some(Op::Collective(Collective {
        opcode: opcode.into(),
        needs,
        source,
    }))
}
