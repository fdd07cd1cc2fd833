//! Splits a module into its items.

use std::ops::Range;

use cancel_device::control::SYMBOL_SUFFIX;
use rustc_hash::{FxHashMap, FxHashSet};

use super::tokens::{Token, Tokens};
use super::{body, header};
use crate::ir::{Function, Header, MARK_PREFIX, PREFIX, Text, Variable, room_for};
use crate::{Error, LARGEST_MODULE};

pub struct Module<'a> {
    pub text: &'a str,
    pub version: Directive<(u32, u32)>,
    /// The number of the `sm_` that it is for.
    pub target: Directive<u32>,
    /// The functions that have a body, in their order.
    pub definitions: Vec<Definition>,
    /// The variables that it declares outside functions, by name.
    pub variables: FxHashMap<Text, Declaration>,
    /// The declarations of functions without their bodies, and of aliases: each name and its text.
    pub prototypes: Vec<(Text, Range<usize>)>,
    /// Where `.address_size` ends.
    pub preamble_end: usize,
    /// The sizes in `.extern .shared` arrays, such as the `16` of `[16]`.
    pub dynamic_shared_sizes: Vec<Range<usize>>,
    /// The information for a debugger, other than source lines. It names labels and registers.
    pub debug_info: Vec<Range<usize>>,
    /// The sections with the names of inlined functions, to which `.loc` refers.
    pub inlined_names: Vec<Range<usize>>,
    /// The source files' names, by the number that `.loc` gives.
    pub files: FxHashMap<u32, &'a str>,
    /// The names that start with [`PREFIX`] and are no marks.
    pub reserved_names: FxHashSet<&'a str>,
    by_name: FxHashMap<&'a str, usize>,
    aliases: FxHashMap<&'a str, &'a str>,
    /// Every name that is used other than as the target of a call.
    used_as_value: FxHashSet<&'a str>,
}

/// A directive's value, and the token that gives it.
#[derive(Default)]
pub struct Directive<T> {
    pub value: T,
    pub span: Range<usize>,
}

/// A variable of the module.
pub struct Declaration {
    pub variable: Variable,
    pub is_extern: bool,
    /// Of the whole statement, which may declare others too.
    pub span: Range<usize>,
}

pub struct Definition {
    pub header: Header,
    pub span: Range<usize>,
    /// Between the braces.
    body: Range<usize>,
}

impl Definition {
    /// Where its opening brace is.
    pub fn header_end(&self) -> usize {
        self.body.start - 1
    }
}

impl<'a> Module<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        if text.len() > LARGEST_MODULE {
            return Err(Error::TooLarge(text.len()));
        }
        // Editors add the first, and NVRTC ends its output with the second.
        let text = text.trim_start_matches('\u{feff}').trim_end_matches('\0');
        let mut module = Self {
            text,
            version: Directive::default(),
            target: Directive::default(),
            definitions: Vec::new(),
            variables: FxHashMap::default(),
            prototypes: Vec::new(),
            preamble_end: 0,
            dynamic_shared_sizes: Vec::new(),
            debug_info: Vec::new(),
            inlined_names: Vec::new(),
            files: FxHashMap::default(),
            reserved_names: FxHashSet::default(),
            by_name: FxHashMap::default(),
            aliases: FxHashMap::default(),
            used_as_value: FxHashSet::default(),
        };
        if let Some(at) = text.find('\0') {
            return Err(Tokens::new(text, at..text.len()).error("there is a NUL byte"));
        }
        let tokens = &mut Tokens::new(text, 0..text.len());
        module.preamble(tokens)?;
        while !tokens.is_done() {
            module.item(tokens)?;
        }
        if !module
            .definitions
            .iter()
            .any(|found| found.header.is_kernel)
        {
            return Err(tokens.expected("a kernel"));
        }
        Ok(module)
    }

    /// Reads the text as a library of functions, which needs no kernel.
    pub fn parse_library(text: &'a str) -> Vec<(String, &'a str)> {
        let with_kernel = format!("{text}\n.entry unused() {{}}");
        let module = Module::parse(&with_kernel).expect("the library is PTX");
        let functions = module.definitions.iter().filter(|it| !it.header.is_kernel);
        Vec::from_iter(functions.map(|it| (it.header.name.to_string(), &text[it.span.clone()])))
    }

    /// The definition of the function that has this name or alias.
    pub fn find(&self, name: &str) -> Option<&Definition> {
        let name = self.aliases.get(name).unwrap_or(&name);
        self.by_name.get(name).map(|&at| &self.definitions[at])
    }

    /// The functions that a call through a pointer may reach, each under the name that is used for
    /// its address.
    pub fn address_taken(&self) -> Vec<(&'a str, &Definition)> {
        let names = self.used_as_value.iter();
        let mut found = Vec::from_iter(names.filter_map(|&name| Some((name, self.find(name)?))));
        found.retain(|(_, definition)| !definition.header.is_kernel);
        found.sort_by_key(|&(name, definition)| (definition.span.start, name));
        found
    }

    /// The names of the kernels that are not cancellable.
    pub fn plain_kernels(&self) -> impl Iterator<Item = &str> {
        let kernels = self.definitions.iter().filter(|it| it.header.is_kernel);
        kernels
            .map(|it| &*it.header.name)
            .filter(|it| !it.ends_with(SYMBOL_SUFFIX))
    }

    pub fn is_in_debug_info(&self, at: usize) -> bool {
        self.debug_info.iter().any(|span| span.contains(&at))
    }

    /// The bytes of constant memory that it takes at most.
    pub fn constant_bytes(&self) -> u64 {
        let all = self.variables.values().map(|it| &it.variable);
        room_for(all.filter(|it| it.is_in(".const")))
    }

    pub fn function(&self, definition: &Definition) -> Result<Function, Error> {
        let tokens = Tokens::new(self.text, definition.body.clone());
        body::function(definition.header.clone(), tokens)
    }

    fn preamble(&mut self, tokens: &mut Tokens<'a>) -> Result<(), Error> {
        fn read<T>(
            tokens: &mut Tokens,
            directive: &str,
            value: impl FnOnce(&str) -> Option<T>,
        ) -> Result<Directive<T>, Error> {
            tokens.expect(directive)?;
            let value = value(tokens.peek().text);
            let value =
                value.ok_or_else(|| tokens.expected(&format!("a value for `{directive}`")))?;
            let token = tokens.take();
            let span = token.start..token.end();
            Ok(Directive { value, span })
        }
        self.version = read(tokens, ".version", |text| {
            let (major, minor) = text.split_once('.')?;
            major.parse().ok().zip(minor.parse().ok())
        })?;
        self.target = read(tokens, ".target", |text| {
            let number = text
                .strip_prefix("sm_")?
                .trim_end_matches(char::is_alphabetic);
            number.parse().ok()
        })?;
        while tokens.peek().text == "," {
            let start = tokens.take().start;
            if tokens.name()? == "debug" {
                self.debug_info
                    .push(start..start + tokens.since(start).len());
            }
        }
        self.preamble_end = read(tokens, ".address_size", |text| (text == "64").then_some(()))?
            .span
            .end;
        Ok(())
    }

    fn item(&mut self, tokens: &mut Tokens<'a>) -> Result<(), Error> {
        let start = tokens.peek().start;
        while matches!(
            tokens.peek().text,
            ".visible" | ".extern" | ".weak" | ".common"
        ) {
            tokens.take();
        }
        let linkage = tokens.since(start);
        match tokens.peek().text {
            ".entry" | ".func" => self.function_item(tokens, start, linkage)?,
            ".file" => {
                tokens.take();
                let number = tokens.number()?;
                self.files
                    .insert(number, tokens.peek().text.trim_matches('"'));
                tokens.skip_line();
            }
            ".loc" => {
                tokens.take();
                tokens.skip_line();
            }
            ".section" => {
                tokens.skip_past("{")?;
                let holds_names = tokens.since(start).contains(".debug_str");
                tokens.skip_past("}")?;
                let sections = if holds_names {
                    &mut self.inlined_names
                } else {
                    &mut self.debug_info
                };
                sections.push(start..start + tokens.since(start).len());
            }
            ".alias" => {
                tokens.take();
                let alias = tokens.name()?;
                tokens.expect(",")?;
                self.aliases.insert(alias, tokens.name()?);
                tokens.expect(";")?;
                self.prototypes
                    .push((alias.into(), start..start + tokens.since(start).len()));
            }
            _ if tokens.peek().is_directive() => self.declaration(tokens, start, linkage)?,
            _ => return Err(tokens.expected("a directive")),
        }
        Ok(())
    }

    fn declaration(
        &mut self,
        tokens: &mut Tokens<'a>,
        start: usize,
        linkage: &str,
    ) -> Result<(), Error> {
        let kind_start = tokens.peek().start;
        let is_dynamic_shared = linkage == ".extern" && tokens.peek().text == ".shared";
        let mut before = "";
        while before != ";" {
            let token = tokens.more()?;
            self.note_use(token);
            if is_dynamic_shared && before == "[" && token.text != "]" {
                self.dynamic_shared_sizes.push(token.start..token.end());
            }
            before = token.text;
        }
        let span = start..start + tokens.since(start).len();
        for variable in header::declared(&mut Tokens::new(self.text, kind_start..span.end)) {
            let (is_extern, span) = (linkage == ".extern", span.clone());
            self.variables.insert(
                variable.name.clone(),
                Declaration {
                    variable,
                    is_extern,
                    span,
                },
            );
        }
        Ok(())
    }

    fn function_item(
        &mut self,
        tokens: &mut Tokens<'a>,
        start: usize,
        linkage: &str,
    ) -> Result<(), Error> {
        let header = header::header(tokens, linkage)?;
        if tokens.eat(";") {
            self.prototypes
                .push((header.name, start..start + tokens.since(start).len()));
            return Ok(());
        }
        let written = tokens.since(start);
        let name = written
            .find(&*header.name)
            .map(|at| &written[at..][..header.name.len()]);
        let name = name.expect("the name was read from this text");
        self.note_reserved(name);
        if self.by_name.insert(name, self.definitions.len()).is_some() {
            return Err(tokens.error(format!("`{name}` is defined twice")));
        }
        let body_start = tokens.take().end();
        let (mut depth, mut in_call) = (1, false);
        let close = loop {
            let token = tokens.more()?;
            match token.text {
                "{" => depth += 1,
                "}" if depth == 1 => break token,
                "}" => depth -= 1,
                ";" => in_call = false,
                "call" | "call.uni" => in_call = true,
                _ if in_call => {}
                _ => self.note_use(token),
            }
        };
        self.definitions.push(Definition {
            header,
            span: start..close.end(),
            body: body_start..close.start,
        });
        Ok(())
    }

    fn note_use(&mut self, token: Token<'a>) {
        if token.is_name() {
            self.note_reserved(token.text);
            // Registers and opcodes are most of the names, and a function's has no dot.
            let is_numbered = token.text.starts_with('%') && token.text.ends_with(char::is_numeric);
            if !is_numbered && !token.text.contains('.') || self.by_name.contains_key(token.text) {
                self.used_as_value.insert(token.text);
            }
        }
    }

    fn note_reserved(&mut self, name: &'a str) {
        let bare = name.trim_start_matches(['%', '$']);
        if bare.starts_with(PREFIX) && !bare.starts_with(MARK_PREFIX) {
            self.reserved_names.insert(name);
        }
    }
}
