//! Turns PTX into functions, keeping only what bears on control flow and cooperation.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::body::Body;
use super::instruction::{Instruction, Op, Source, after_returns, first_list, names, note};
use super::statements::{Statement, split};
use crate::{Error, Result};

pub struct Module {
    pub functions: Vec<Function>,
    by_name: HashMap<String, usize>,
    /// The functions whose address is taken, by their number of parameters.
    indirect: HashMap<usize, Vec<usize>>,
    pub files: HashMap<u32, String>,
}

pub struct Function {
    pub name: String,
    pub is_kernel: bool,
    /// The size of each parameter.
    pub params: Vec<usize>,
    pub ops: Vec<Op>,
    pub lines: Range<usize>,
}

#[derive(Default)]
struct Parser {
    functions: Vec<Function>,
    current: Option<(Function, Body)>,
    source: Option<Source>,
    files: HashMap<u32, String>,
    /// Every name that is used as a value.
    addresses: BTreeSet<String>,
    has_version: bool,
    lacks_label: bool,
}

impl Parser {
    fn take(&mut self, statement: Statement, line: usize) {
        match (statement, &mut self.current) {
            (Statement::Header(header), _) => {
                self.current = function(&header, line).map(|function| (function, Body::default()));
                self.source = None;
            }
            (Statement::End, _) => self.end(line),
            (Statement::Text { text, own }, current) => {
                let instruction = Instruction::new(&text);
                if let Some((_, body)) = current {
                    body.instruction(&instruction, own, self.source);
                }
                self.remember(&instruction);
            }
            (Statement::Open, Some((_, body))) => body.open(),
            (Statement::Close, Some((_, body))) => body.close(),
            (Statement::Label(label), Some((_, body))) => body.label(label),
            (Statement::Note(text), Some((_, body))) => {
                note(&text).into_iter().for_each(|op| body.push(op));
            }
            (_, None) => {}
        }
    }

    fn end(&mut self, line: usize) {
        let Some((mut function, body)) = self.current.take() else {
            return;
        };
        match body.finish() {
            Some(ops) => function.ops = ops,
            None => self.lacks_label = true,
        }
        function.lines.end = line + 1;
        self.functions.push(function);
    }

    /// Takes in what a statement says about the module.
    fn remember(
        &mut self,
        &Instruction {
            opcode, operands, ..
        }: &Instruction,
    ) {
        let mut words = operands.split_whitespace();
        let mut number = || words.next()?.trim_end_matches(',').parse().ok();
        match opcode {
            ".version" => self.has_version = true,
            ".loc" => self.source = number().zip(number()).filter(|&(_, line)| line != 0),
            ".file" => {
                let name = operands.split('"').nth(1).map(String::from);
                self.files.extend(number().zip(name));
            }
            _ if opcode.starts_with("mov.") || operands.contains('=') => {
                let names = names(operands).filter(|name| !name.starts_with('%'));
                self.addresses.extend(names.map(String::from));
            }
            _ => {}
        }
    }
}

impl Module {
    pub fn parse(ptx: &str) -> Result<Self> {
        let mut parser = Parser::default();
        let is_whole = split(ptx, |statement, line| parser.take(statement, line));
        if !is_whole || !parser.has_version || parser.lacks_label || ptx.contains('\0') {
            return Err(Error::invalid(
                "this is not a whole PTX module: pass the text that the compiler wrote",
            ));
        }
        let (mut by_name, mut indirect) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (at, function) in parser.functions.iter().enumerate() {
            by_name.insert(function.name.clone(), at);
            if !function.is_kernel && parser.addresses.contains(&function.name) {
                indirect.entry(function.params.len()).or_default().push(at);
            }
        }
        Ok(Self {
            functions: parser.functions,
            by_name,
            indirect,
            files: parser.files,
        })
    }

    /// The functions that an operation may call. None, for one of the driver's such as `vprintf`.
    pub fn callees(&self, op: &Op) -> &[usize] {
        let Op::Call { target, arguments } = op else {
            return &[];
        };
        match self.by_name.get(target) {
            Some(at) => std::slice::from_ref(at),
            None if target.starts_with('%') => self.indirect.get(arguments).map_or(&[], |all| all),
            None => &[],
        }
    }
}

fn function(header: &str, line: usize) -> Option<Function> {
    let kernel = header.split_once(".entry");
    let rest = after_returns(kernel.or(header.split_once(".func"))?.1);
    Some(Function {
        name: names(rest).next()?.into(),
        is_kernel: kernel.is_some(),
        params: first_list(rest)
            .map(|param| parameter_size(param).unwrap_or(0))
            .collect(),
        ops: Vec::new(),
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
    (bits / 8).checked_mul(count)
}
