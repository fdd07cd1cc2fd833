//! Parses the options of `#[cancellable(..)]` and `#[on_cut(..)]`.

use proc_macro2::TokenStream;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Error, Expr, ExprLit, Ident, Lit, Result, Stmt, Token, Type};

use crate::names::hygienic;

/// Each option is kept with its name's token, for errors to point at.
#[derive(Default)]
pub struct Options {
    pub every: Option<Expr>,
    pub result: Option<Type>,
    pub handle: Option<Expr>,
    block: bool,
    report: bool,
    repeatable: bool,
    pub stop: Option<Stop>,
    given: Vec<Ident>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    BetweenBlocks,
    BetweenLaunches,
}

const KERNEL_ONLY: [&str; 5] = ["result", "block", "report", "repeatable", "stop"];

impl Options {
    /// Takes in options up to the first bad one.
    pub fn parse(&mut self, tokens: TokenStream) -> Result<()> {
        syn::meta::parser(|meta| {
            let name = meta.path.require_ident()?;
            if self.given.contains(name) {
                return Err(meta.error(format!("`{name}` is given twice: remove one")));
            }
            let value = |example| {
                let message = format!("`{name}` needs a value, as in `{name} = {example}`");
                meta.value().map_err(|_| Error::new(name.span(), message))
            };
            match name.to_string().as_str() {
                "every" => self.every = Some(parse_every(value("64")?)?),
                "result" => self.result = Some(value("u32")?.parse()?),
                "handle" => self.handle = Some(value("self.cancel")?.parse()?),
                "stop" => self.stop = Some(value("between_blocks")?.parse()?),
                "block" | "report" | "repeatable" if meta.input.peek(Token![=]) => {
                    return Err(meta.error(format!("`{name}` takes no value: write it alone")));
                }
                "block" => self.block = true,
                "report" => self.report = true,
                "repeatable" => self.repeatable = true,
                _ => {
                    return Err(meta.error(
                        "unknown option: use `result = T`, `every = N`, `block`, `report`, \
                         `repeatable`, `stop = ..` or `handle = ..`",
                    ));
                }
            }
            self.given.push(name.clone());
            Ok(())
        })
        .parse2(tokens)?;
        if self.stop.is_some() {
            let why = "has no effect beside `stop`, under which no loop polls: remove it";
            self.refuse(&["every", "block", "repeatable"], why)?;
        }
        Ok(())
    }

    pub fn check_for_kernel(&self) -> Result<()> {
        self.refuse(
            &["handle"],
            "is for helpers, since a kernel has its own: remove it",
        )
    }

    pub fn check_for_helper(&self) -> Result<()> {
        let why = "is for kernels: a helper names its result type in its `Cancel<T>` parameter";
        self.refuse(&["result"], why)?;
        self.refuse(
            &KERNEL_ONLY,
            "is for kernels: move it to the kernel that calls this helper",
        )
    }

    fn refuse(&self, names: &[&str], why: &str) -> Result<()> {
        match self
            .given
            .iter()
            .find(|given| names.iter().any(|name| *given == name))
        {
            Some(name) => Err(Error::new(name.span(), format!("`{name}` {why}"))),
            None => Ok(()),
        }
    }

    /// The kernel's option bits, as a constant expression.
    pub fn bits(&self, has_no_poll: bool, rt: &TokenStream) -> TokenStream {
        let between_blocks = self.stop == Some(Stop::BetweenBlocks);
        let bits = [
            (has_no_poll, hygienic!(HAS_NO_POLL)),
            (self.block, hygienic!(BLOCK)),
            (
                self.report || self.repeatable || between_blocks,
                hygienic!(REPORT),
            ),
            (self.repeatable, hygienic!(REPEATABLE)),
            (between_blocks, hygienic!(BETWEEN_BLOCKS)),
            (
                self.stop == Some(Stop::BetweenLaunches),
                hygienic!(BETWEEN_LAUNCHES),
            ),
        ];
        let bits = bits.into_iter().filter_map(|(on, bit)| on.then_some(bit));
        hygienic!({ 0 #(| #rt::KernelOptions::#bits.bits())* })
    }
}

/// A literal from 1 up that fits a `u32`, or a name, whose value rustc checks.
fn is_count(expr: &Expr) -> bool {
    match expr {
        Expr::Group(inner) => is_count(&inner.expr),
        Expr::Paren(inner) => is_count(&inner.expr),
        Expr::Lit(ExprLit {
            lit: Lit::Int(int), ..
        }) => int.base10_parse::<u32>().is_ok_and(|n| n > 0),
        expr => matches!(expr, Expr::Path(_)),
    }
}

fn parse_every(input: ParseStream) -> Result<Expr> {
    let every: Expr = input.parse()?;
    if is_count(&every) {
        return Ok(every);
    }
    let message = "`every` is a count of iterations: give a number from 1 up, or a `u32` constant";
    Err(Error::new_spanned(every, message))
}

impl Parse for Stop {
    fn parse(input: ParseStream) -> Result<Self> {
        let error = input.error("use `stop = between_blocks` or `stop = between_launches`");
        match input.parse::<Ident>() {
            Ok(name) if name == "between_blocks" => Ok(Self::BetweenBlocks),
            Ok(name) if name == "between_launches" => Ok(Self::BetweenLaunches),
            _ => Err(error),
        }
    }
}

/// `#[on_cut(CODE)]`, `#[on_cut(thread => CODE)]` or `#[on_cut(block => CODE)]`.
pub struct OnCut {
    /// The name of the variant of `CutBy` for who is cut at one iteration.
    pub cut_by: TokenStream,
    pub code: Vec<Stmt>,
}

impl Parse for OnCut {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut cut_by = hygienic!(Barriers);
        if input.peek(Ident) && input.peek2(Token![=>]) {
            let scope: Ident = input.parse()?;
            input.parse::<Token![=>]>()?;
            cut_by = match scope.to_string().as_str() {
                "block" => hygienic!(Block),
                "thread" => hygienic!(Thread),
                _ => return Err(Error::new(scope.span(), "use `thread =>` or `block =>`")),
            };
        }
        let code = syn::Block::parse_within(input)?;
        Ok(Self { cut_by, code })
    }
}
