//! Splits PTX into tokens, and drops its comments.

use std::ops::Range;

use crate::Error;

/// A name, number, directive, string or punctuation mark. It is empty at the end of the text.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(self) -> usize {
        self.start + self.text.len()
    }

    pub fn is_directive(self) -> bool {
        self.text.starts_with('.')
    }

    /// Whether it could name a register, variable, function, label or instruction.
    pub fn is_name(self) -> bool {
        self.text
            .starts_with(|first: char| first.is_ascii_alphabetic() || "_$%".contains(first))
    }
}

#[derive(Clone)]
pub struct Tokens<'a> {
    /// The whole module, so that positions and line numbers are its own.
    text: &'a str,
    end: usize,
    next: Token<'a>,
    /// Where the token before `next` ends.
    taken: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str, span: Range<usize>) -> Self {
        let mut tokens = Self {
            text,
            end: span.end,
            next: Token {
                text: "",
                start: span.start,
            },
            taken: span.start,
        };
        tokens.take();
        tokens
    }

    pub fn peek(&self) -> Token<'a> {
        self.next
    }

    pub fn is_done(&self) -> bool {
        self.next.text.is_empty()
    }

    /// The text from `start` to the end of the last token that was taken.
    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.taken.max(start)]
    }

    pub fn take(&mut self) -> Token<'a> {
        let token = self.next;
        self.taken = token.end();
        let start = self.skip_blanks(token.end());
        let rest = &self.text[start..self.end];
        self.next = Token {
            text: &rest[..token_len(rest)],
            start,
        };
        token
    }

    /// Takes the next token if it is `text`.
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.next.text == text;
        if found {
            self.take();
        }
        found
    }

    pub fn expect(&mut self, text: &str) -> Result<(), Error> {
        match self.eat(text) {
            true => Ok(()),
            false => Err(self.expected(&format!("`{text}`"))),
        }
    }

    pub fn name(&mut self) -> Result<&'a str, Error> {
        match self.next.is_name() {
            true => Ok(self.take().text),
            false => Err(self.expected("a name")),
        }
    }

    pub fn number(&mut self) -> Result<u32, Error> {
        let number = integer(self.next.text).and_then(|number| u32::try_from(number).ok());
        let number = number.ok_or_else(|| self.expected("a number"))?;
        self.take();
        Ok(number)
    }

    /// Takes the next token, which the statement at hand cannot do without.
    pub fn more(&mut self) -> Result<Token<'a>, Error> {
        match self.is_done() {
            true => Err(self.expected("the rest of the statement")),
            false => Ok(self.take()),
        }
    }

    /// Takes the tokens up to `close`, and that too.
    pub fn skip_past(&mut self, close: &str) -> Result<(), Error> {
        while self.more()?.text != close {}
        Ok(())
    }

    /// Takes the rest of a directive that ends with its line.
    pub fn skip_line(&mut self) {
        while !self.is_done() && !self.text[self.taken..self.next.start].contains('\n') {
            if self.take().text == ";" {
                break;
            }
        }
    }

    pub fn expected(&self, what: &str) -> Error {
        self.error(match self.next.text {
            "" => format!("expected {what}, but the text ends"),
            found => format!("expected {what}, but found {:?}", truncated(found)),
        })
    }

    /// An error at the next token.
    pub fn error(&self, problem: impl Into<String>) -> Error {
        let before = &self.text.as_bytes()[..self.next.start];
        Error::Syntax {
            line: 1 + before.iter().filter(|&&byte| byte == b'\n').count(),
            problem: problem.into(),
        }
    }

    fn skip_blanks(&self, mut at: usize) -> usize {
        loop {
            let rest = self.text[at..self.end].trim_ascii_start();
            at = self.end - rest.len();
            let comment = match rest.as_bytes() {
                [b'/', b'/', ..] => rest.find('\n').unwrap_or(rest.len()),
                // One that is never closed is left as a token, which nothing expects.
                [b'/', b'*', ..] => rest[2..].find("*/").map_or(0, |len| len + 4),
                _ => 0,
            };
            if comment == 0 {
                return at;
            }
            at += comment;
        }
    }
}

/// The text of each token.
pub fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut tokens = Tokens::new(text, 0..text.len());
    std::iter::from_fn(move || Some(tokens.take().text).filter(|text| !text.is_empty()))
}

fn truncated(text: &str) -> String {
    text.chars().take(40).collect()
}

fn token_len(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || b"_$%#".contains(&byte);
    match bytes {
        [] => 0,
        [b'/', b'*', ..] => text.len(),
        [b'"', rest @ ..] => {
            let mut is_escaped = false;
            let closes = |&byte: &u8| {
                let was_escaped = std::mem::replace(&mut is_escaped, false);
                is_escaped = byte == b'\\' && !was_escaped;
                byte == b'"' && !was_escaped
            };
            rest.iter().position(closes).map_or(text.len(), |at| at + 2)
        }
        // A directive ends at the next dot, as in `.reg.b32`. An opcode or `%tid.x` does not.
        &[first, ..] if first == b'.' || is_word(first) => {
            let mut len = 1;
            loop {
                len += match bytes[len..] {
                    [b':', b':', ..] => 2,
                    [byte, ..] if is_word(byte) || byte == b'.' && first != b'.' => 1,
                    _ => return len,
                };
            }
        }
        _ => text.chars().next().map_or(0, char::len_utf8),
    }
}

/// The value of an integer literal.
pub fn integer(text: &str) -> Option<u64> {
    let text = text.strip_suffix('U').unwrap_or(text);
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', ..] => (text, 8),
        [b'1'..=b'9', ..] => (text, 10),
        _ => return None,
    };
    u64::from_str_radix(digits, radix).ok()
}
