//! The functions, methods and macros that are known by name.

use quote::ToTokens;
use syn::visit::Visit;
use syn::{Block, Expr, ExprCall, Item, Lit, Macro, Path, Stmt};

use super::peel;
use crate::names::{ends_in, last_name, mentions};

/// A call at which threads wait for each other.
#[derive(Clone, Copy, PartialEq)]
pub enum Cooperation {
    /// `thread::sync_threads()`, which a counting barrier can replace.
    SyncThreads,
    /// Any other barrier. It stays, and the block meets before it.
    Block,
    /// A collective whose first argument is its mask.
    Lanes,
    /// Assembly that the whole warp runs.
    Warp,
}

impl Cooperation {
    pub fn of_call(call: &ExprCall) -> Option<Self> {
        let Expr::Path(path) = peel(&call.func) else {
            return None;
        };
        let path = &path.path;
        // Users have functions called `warp_reduce` too.
        let is_cuda_std =
            is_in(path, "warp") || mentions(call.to_token_stream(), "WarpReductionOp");
        Some(match (last_name(path).as_str(), call.args.len()) {
            ("sync_threads", 0) if is_in(path, "thread") => Self::SyncThreads,
            ("sync_threads" | "_syncthreads", 0)
            | ("sync_threads_and" | "sync_threads_or" | "sync_threads_count", 1) => Self::Block,
            ("sync_warp", 1)
            | ("warp_vote_all" | "warp_vote_any" | "warp_vote_ballot", 2)
            | ("warp_match_all" | "warp_match_any", 2)
            | (
                "warp_shuffle_down" | "warp_shuffle_up" | "warp_shuffle_idx" | "warp_shuffle_xor",
                4,
            ) => Self::Lanes,
            ("warp_reduce", 3) if is_cuda_std => Self::Lanes,
            _ => return None,
        })
    }

    /// Reads an `asm!` whose text shows who takes part. The host's check finds the others.
    pub fn of_macro(mac: &Macro) -> Option<Self> {
        if !ends_in(&mac.path, "asm") {
            return None;
        }
        let lines = mac.tokens.clone().into_iter().filter_map(|token| {
            match syn::parse2(token.into_token_stream()) {
                Ok(Lit::Str(line)) => Some(line.value().to_lowercase()),
                _ => None,
            }
        });
        let text = lines.collect::<Vec<_>>().join("\n");
        if text.contains('@') {
            return None;
        }
        let instructions = || {
            text.split(';')
                .map(|line| line.trim_start_matches(['{', '}', ' ', '\n']))
        };
        let is_barrier = |line: &str| line.starts_with("bar") && !line.starts_with("bar.warp");
        let whole_block =
            |line: &str| is_barrier(line) && line.contains(".sync") && !line.contains(',');
        let whole_warp = |line: &str| {
            let full_mask = ["0xffffffff", "-1"]
                .iter()
                .any(|mask| line.trim_end().ends_with(mask));
            !is_barrier(line) && line.contains(".sync") && (line.contains(".aligned") || full_mask)
        };
        if instructions().any(whole_block) {
            Some(Self::Block)
        } else {
            instructions().any(whole_warp).then_some(Self::Warp)
        }
    }
}

/// Whether the statement is `thread::sync_threads();` and nothing else.
pub fn is_barrier(stmt: &Stmt) -> bool {
    match stmt {
        Stmt::Expr(expr, _) => match peel(expr) {
            Expr::Call(call) => {
                call.attrs.is_empty()
                    && Cooperation::of_call(call) == Some(Cooperation::SyncThreads)
            }
            _ => false,
        },
        _ => false,
    }
}

fn is_in(path: &Path, module: &str) -> bool {
    path.segments
        .iter()
        .rev()
        .nth(1)
        .is_some_and(|parent| parent.ident == module)
}

/// Whether a call of this function takes a few instructions.
pub fn is_cheap_function(path: &Path) -> bool {
    let name = last_name(path);
    let is_constructor = name.starts_with(char::is_uppercase);
    is_constructor || is_in(path, "thread") || is_cheap_method(&name)
}

/// Whether the standard methods of this name take a few instructions. A wrong guess makes the first
/// poll late, and leaves a short constant loop unpolled.
pub fn is_cheap_method(name: &str) -> bool {
    const PREFIXES: &str = "wrapping_ checked_ saturating_ overflowing_ rotate_ leading_ trailing_ \
        assume_init get_unchecked from_be from_le to_be to_le atomic_ fetch_ as_ is_";
    const NAMES: &str = "abs abs_diff add cast ceil clamp copysign cos count_ones div_ceil dot exp floor \
        from from_bits get get_mut into lane_id len ln max min mul_add offset powi read read_volatile \
        recip rem_euclid rev round rsqrt signum sin sqrt step_by sub swap swap_bytes to_bits unwrap write \
        write_volatile";
    PREFIXES
        .split_whitespace()
        .any(|prefix| name.starts_with(prefix))
        || NAMES.split_whitespace().any(|cheap| name == cheap)
}

/// Whether it is one of the macros that need a `#[cancellable]` function.
pub fn uses_handle(mac: &Macro) -> bool {
    [
        "abort", "fail", "finish", "handle", "meet", "poll", "progress",
    ]
    .iter()
    .any(|name| ends_in(&mac.path, name))
}

/// The first such macro in the block, outside its items.
pub fn first_use_of_handle(block: &Block) -> Option<&Macro> {
    struct Find<'a>(Option<&'a Macro>);
    impl<'ast> Visit<'ast> for Find<'ast> {
        fn visit_item(&mut self, _: &'ast Item) {}

        fn visit_macro(&mut self, mac: &'ast Macro) {
            self.0 = self.0.or(uses_handle(mac).then_some(mac));
        }
    }
    let mut find = Find(None);
    find.visit_block(block);
    find.0
}

/// What a macro may do.
#[derive(PartialEq)]
pub enum MacroKind {
    /// It only evaluates its arguments, or panics.
    Standard,
    /// One of ours that may make the thread leave.
    Leaves,
    /// `meet!`
    Meets,
    /// `handle!`
    Lends,
    Unknown,
}

impl MacroKind {
    pub fn of(mac: &Macro) -> Self {
        let holds = |name| mentions(mac.tokens.clone(), name);
        if [
            "break", "continue", "handle", "finish", "fail", "poll", "meet",
        ]
        .into_iter()
        .any(holds)
        {
            return Self::Unknown;
        }
        match last_name(&mac.path).as_str() {
            "finish" | "fail" | "abort" | "poll" => Self::Leaves,
            "meet" => Self::Meets,
            "handle" => Self::Lends,
            "addr_of" | "addr_of_mut" | "asm" | "assert" | "assert_eq" | "assert_ne" | "cfg"
            | "debug_assert" | "debug_assert_eq" | "debug_assert_ne" | "matches" | "panic"
            | "progress" | "todo" | "unimplemented" | "unreachable" => Self::Standard,
            _ => Self::Unknown,
        }
    }
}
