//! Turns a function's body into basic blocks.
//!
//! Braces give names a scope, and inline assembly uses the same names again and again. So whatever
//! is declared within braces gets a new name, and the result has no scopes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::header;
use super::instruction::instruction;
use super::tokens::Tokens;
use crate::Error;
use crate::ir::{
    BlockId, End, Function, Header, Instruction, MARK_PREFIX, Operand, Reg, Source, Text, Variable,
};

/// No compiler nests braces nearly this deeply.
const DEEPEST_SCOPE: usize = 64;

#[derive(Default)]
struct Scope<'a> {
    parent: Option<usize>,
    depth: usize,
    names: FxHashMap<Text, Operand>,
    /// Declarations such as `%r<10>`, by their prefix: the count and the type.
    numbered: FxHashMap<&'a str, (u32, Text)>,
    labels: FxHashMap<Text, Label>,
}

enum Label {
    Block(BlockId),
    /// A `.branchtargets` list.
    Table(Vec<Text>),
}

/// A jump whose label may be still to come.
struct PendingJump<'a> {
    from: BlockId,
    scope: usize,
    label: Text,
    /// For `brx.idx`.
    index: Option<Operand>,
    /// For an error.
    place: Tokens<'a>,
}

struct Body<'a> {
    function: Function,
    scopes: Vec<Scope<'a>>,
    scope: usize,
    block: BlockId,
    source: Option<Source>,
    jumps: Vec<PendingJump<'a>>,
    /// The names that were used with no declaration in the function.
    foreign: FxHashSet<Text>,
}

pub fn function(header: Header, mut tokens: Tokens) -> Result<Function, Error> {
    let mut body = Body {
        function: Function::new(header),
        scopes: vec![Scope::default()],
        scope: 0,
        block: BlockId::ENTRY,
        source: None,
        jumps: Vec::new(),
        foreign: FxHashSet::default(),
    };
    let Header {
        returns, params, ..
    } = body.function.header.clone();
    for param in returns.iter().chain(&params) {
        if let Some(ty) = param.kind.strip_prefix(".reg ") {
            let reg = body.function.registers.parameter(&param.name, ty);
            body.scopes[0].names.insert(param.name.clone(), reg.into());
        }
    }
    // No jump leads to the entry block, so code can be put before everything else.
    body.fall_through();
    while !tokens.is_done() {
        body.statement(&mut tokens)?;
    }
    // Declarations are printed first, where such a name would come to mean the register.
    if let Some(name) = body.scopes[0]
        .names
        .keys()
        .filter(|&name| body.foreign.contains(name))
        .min()
    {
        return Err(tokens.error(format!("`{name}` is used before it is declared")));
    }
    body.resolve_jumps()?;
    body.function.simplify();
    Ok(body.function)
}

impl<'a> Body<'a> {
    fn statement(&mut self, tokens: &mut Tokens<'a>) -> Result<(), Error> {
        match tokens.peek().text {
            "{" => {
                let depth = self.scopes[self.scope].depth + 1;
                if depth > DEEPEST_SCOPE {
                    return Err(tokens.error(format!("braces nest over {DEEPEST_SCOPE} deep")));
                }
                tokens.take();
                self.scopes.push(Scope {
                    parent: Some(std::mem::replace(&mut self.scope, self.scopes.len())),
                    depth,
                    ..Scope::default()
                });
            }
            "}" => {
                self.scope =
                    (self.scopes[self.scope].parent).ok_or_else(|| tokens.expected("`{`"))?;
                tokens.take();
            }
            ";" => _ = tokens.take(),
            ".loc" => {
                tokens.take();
                let [file, line, column] = [tokens.number()?, tokens.number()?, tokens.number()?];
                self.source = Some(Source { file, line, column });
                tokens.skip_line();
            }
            ".pragma" => {
                tokens.take();
                let start = tokens.peek().start;
                tokens.skip_past(";")?;
                let pragma = Instruction::pragma(tokens.since(start).trim_end_matches(';'));
                self.function[self.block].code.push(pragma);
            }
            _ if tokens.peek().is_directive() => self.declaration(tokens)?,
            _ if is_label(tokens) => self.label(tokens)?,
            _ => {
                let place = tokens.clone();
                let read = instruction(tokens, &mut |name| self.resolve(name))?;
                self.instruction(read, place)?;
            }
        }
        Ok(())
    }

    fn declaration(&mut self, tokens: &mut Tokens<'a>) -> Result<(), Error> {
        let kind = header::kind(tokens)?;
        loop {
            let written = tokens.peek().text;
            let mut variable = header::variable(tokens, &kind)?;
            match kind.text.strip_prefix(".reg ") {
                Some(ty) if tokens.eat("<") => {
                    let numbered = (tokens.number()?, ty.into());
                    self.scopes[self.scope].numbered.insert(written, numbered);
                    tokens.expect(">")?;
                }
                Some(ty) => _ = self.declare_register(self.scope, written, ty),
                None => {
                    if tokens.peek().text == "=" {
                        let start = tokens.peek().start;
                        while tokens.peek().text != ";" {
                            tokens.more()?;
                        }
                        variable.suffix =
                            format!("{} {}", variable.suffix, tokens.since(start)).into();
                    }
                    self.declare_variable(variable);
                }
            }
            if !tokens.eat(",") {
                return tokens.expect(";");
            }
        }
    }

    fn declare_register(&mut self, scope: usize, name: &str, ty: &str) -> Reg {
        let keeps_name = scope == 0 || name.starts_with(MARK_PREFIX);
        let registers = &mut self.function.registers;
        let reg = registers.declare(keeps_name.then_some(name), ty);
        self.scopes[scope].names.insert(name.into(), reg.into());
        reg
    }

    fn declare_variable(&mut self, mut variable: Variable) {
        let written = variable.name.clone();
        if self.scope != 0 {
            variable.name = self.function.fresh_name();
        }
        let name = Operand::Name(variable.name.clone());
        self.scopes[self.scope].names.insert(written, name);
        self.function.declare(variable);
    }

    fn resolve(&mut self, name: &str) -> Operand {
        let mut next = Some(self.scope);
        while let Some(at) = next {
            let scope = &self.scopes[at];
            if let Some(known) = scope.names.get(name) {
                return known.clone();
            }
            // The prefix may itself end in a digit.
            let stem = name
                .trim_end_matches(|last: char| last.is_ascii_digit())
                .len();
            let ty = (stem..name.len()).find_map(|split| {
                let (count, ty) = scope.numbered.get(&name[..split])?;
                (name[split..].parse::<u32>().ok()? < *count).then(|| ty.clone())
            });
            if let Some(ty) = ty {
                return self.declare_register(at, name, &ty).into();
            }
            next = scope.parent;
        }
        let name = Text::from(name);
        self.foreign.insert(name.clone());
        Operand::Name(name)
    }

    fn label(&mut self, tokens: &mut Tokens<'a>) -> Result<(), Error> {
        let name: Text = tokens.take().text.into();
        tokens.take();
        let label = match tokens.peek().text {
            ".callprototype" | ".calltargets" => {
                let start = tokens.peek().start;
                tokens.skip_past(";")?;
                let text = tokens.since(start).trim_end_matches(';');
                self.declare_variable(Variable::labelled(name, text));
                return Ok(());
            }
            ".branchtargets" => {
                tokens.take();
                let mut targets = vec![tokens.name()?.into()];
                while tokens.eat(",") {
                    targets.push(tokens.name()?.into());
                }
                tokens.expect(";")?;
                Label::Table(targets)
            }
            _ => {
                self.fall_through();
                Label::Block(self.block)
            }
        };
        match self.scopes[self.scope].labels.insert(name.clone(), label) {
            Some(_) => Err(tokens.error(format!("the label `{name}` is defined twice"))),
            None => Ok(()),
        }
    }

    fn fall_through(&mut self) {
        let next = self.function.append_block();
        self.function[self.block].end = End::Jump(next);
        self.block = next;
    }

    fn instruction(&mut self, mut read: Instruction, place: Tokens<'a>) -> Result<(), Error> {
        read.source = self.source;
        let before = self.function[self.block].code.last();
        if let Some(mark) = before.and_then(|it| it.mark_of(&read, &self.function.registers)) {
            self.function[self.block].code.pop();
            read = mark;
        }
        let (end, jump) = match (read.name(), &read.operands[..]) {
            ("ret", []) => (End::Return, None),
            ("exit", []) => (End::Exit, None),
            ("trap", []) => (End::Trap, None),
            ("bra", [Operand::Name(label)]) => (End::Trap, Some((label.clone(), None))),
            ("brx", [index, Operand::Name(label)]) => {
                (End::Trap, Some((label.clone(), Some(index.clone()))))
            }
            ("ret" | "exit" | "trap" | "bra" | "brx", _) => {
                return Err(place.error(format!("this `{}` is malformed", read.opcode)));
            }
            (name, _) => {
                self.function.reads_carry |= matches!(name, "addc" | "subc" | "madc");
                self.function[self.block].code.push(read);
                return Ok(());
            }
        };
        // A guarded one gets a block of its own, which the guard branches to.
        let (before, mut from) = (self.block, self.block);
        self.function[before].end_source = self.source;
        if read.guard.is_some() {
            from = self.function.append_block();
        }
        self.block = self.function.append_block();
        self.function[from].end = end;
        if let Some(guard) = read.guard {
            self.function[before].end = End::branch(guard, from, self.block);
        }
        if let Some((label, index)) = jump {
            let scope = self.scope;
            self.jumps.push(PendingJump {
                from,
                scope,
                label,
                index,
                place,
            });
        }
        Ok(())
    }

    fn resolve_jumps(&mut self) -> Result<(), Error> {
        let scopes = &self.scopes;
        let find = |scope: usize, name: &str| {
            let mut outwards = std::iter::successors(Some(scope), |&at| scopes[at].parent);
            outwards.find_map(|at| scopes[at].labels.get(name))
        };
        for jump in self.jumps.drain(..) {
            let missing = |name| jump.place.error(format!("there is no label `{name}`"));
            let block = |name| match find(jump.scope, name) {
                Some(&Label::Block(block)) => Ok(block),
                _ => Err(missing(name)),
            };
            self.function[jump.from].end = match (jump.index, find(jump.scope, &jump.label)) {
                (None, _) => End::Jump(block(&jump.label)?),
                (Some(index), Some(Label::Table(names))) => End::Table {
                    index,
                    targets: names
                        .iter()
                        .map(|name| block(name))
                        .collect::<Result<_, _>>()?,
                },
                (Some(_), _) => return Err(missing(&jump.label)),
            };
        }
        Ok(())
    }
}

fn is_label(tokens: &Tokens) -> bool {
    let mut ahead = tokens.clone();
    ahead.take().is_name() && ahead.peek().text == ":"
}
