//! Makes barriers and warp collectives notice a thread that was cut.

use proc_macro2::{Span, TokenStream};
use quote::format_ident;
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, ExprMacro, Stmt};

use super::{Rewriter, shapes};
use crate::analysis::{Cooperation, Measure, is_barrier};
use crate::names::{ends_in, hygienic};

impl Rewriter<'_> {
    /// Rewrites a block's statements, and tracks which barriers need not count heads.
    pub(super) fn statements(&mut self, block: &mut Block) {
        let throughout = self.place.settled.clone();
        let mut settled = None;
        for stmt in &mut block.stmts {
            as_expression(stmt);
            let meets = is_barrier(stmt) && !self.place.forked;
            settled = settled.and_then(|before| {
                let uncut = self.is_uncut(stmt)?;
                Some(hygienic!(#before #uncut))
            });
            let here = throughout.clone().or(settled.clone());
            self.within(
                |place| place.settled = here,
                |this| this.visit_stmt_mut(stmt),
            );
            if meets {
                settled = Some(hygienic!(true));
            }
        }
    }

    /// `Some` if the whole block runs each iteration of a loop with this body together, and no
    /// thread can be cut within one, with the terms on which that depends.
    pub(super) fn runs_together(&mut self, body: &Block) -> Option<TokenStream> {
        if self.place.forked || self.options.every.is_some() || !body.stmts.iter().any(is_barrier) {
            return None;
        }
        let terms = self.within(
            |place| place.nested = true,
            |this| {
                body.stmts
                    .iter()
                    .map(|stmt| this.is_uncut(stmt))
                    .collect::<Option<Vec<_>>>()
            },
        )?;
        Some(hygienic!(true #(#terms)*))
    }

    /// `Some` if no thread can be cut in the statement, with the terms on which that depends.
    fn is_uncut(&self, stmt: &Stmt) -> Option<TokenStream> {
        let facts = self.scope.facts_of(std::slice::from_ref(stmt));
        let jumps = facts.breaks || facts.continues;
        // Then even a call with a cheap name may poll.
        let whole = self.scope.facts;
        let callees_poll = whole.lends || whole.cuts_in_closure || self.options.handle.is_some();
        // A helper may have been given a closure that polls, and an outermost loop polls around a call.
        let calls_poll = facts.opaque && (!self.is_kernel || facts.loops && !self.place.nested);
        if calls_poll || facts.cuts || jumps || callees_poll {
            None
        } else if !facts.loops {
            Some(hygienic!())
        } else if self.options.polls_every_head() {
            None
        } else {
            let is_short = Measure::of_stmt(stmt, self.scope, self.rt)?.is_short;
            Some(hygienic!(&& #is_short))
        }
    }

    /// Rewrites a call or macro whose arguments are rewritten already.
    pub(super) fn cooperate(&mut self, expr: &mut Expr) {
        let call = match expr {
            Expr::Call(call) => call,
            Expr::Macro(ExprMacro { mac, .. }) => {
                if ends_in(&mac.path, "poll") {
                    self.findings.polls = true;
                    if self.options.stop.is_some() {
                        self.error(&mac, "under `stop`, a running block is never cut: remove this poll, or the option");
                    }
                }
                return match Cooperation::of_macro(mac) {
                    Some(Cooperation::Block) => {
                        shapes::wrap(expr, |asm| hygienic!(__cancel.meet_block(); #asm))
                    }
                    Some(_) => {
                        shapes::wrap(expr, |asm| hygienic!(__cancel.meet_lanes(u32::MAX); #asm))
                    }
                    None => {}
                };
            }
            _ => return,
        };
        let Some(cooperation) = Cooperation::of_call(call) else {
            return;
        };
        let (function, values) = (call.func.clone(), call.args.clone().into_iter());
        let args: Vec<_> = (0..call.args.len())
            .map(|n| format_ident!("__arg{n}", span = Span::mixed_site()))
            .collect();
        let settled = self.place.settled.clone().unwrap_or(hygienic!(false));
        // Arguments may poll, so threads meet once those are evaluated.
        let evaluate = hygienic!(#(let #args = #values;)*);
        shapes::wrap(expr, |_| match cooperation {
            Cooperation::SyncThreads => {
                hygienic!(let _ = #function; __cancel.sync_threads(#settled))
            }
            Cooperation::Block => hygienic!(#evaluate __cancel.meet_block(); #function(#(#args),*)),
            Cooperation::Lanes | Cooperation::Warp => {
                hygienic!(#evaluate __cancel.meet_lanes(__arg0); __cancel.part(#function(#(#args),*)))
            }
        });
    }
}

/// Turns `asm!(..);` and `poll!();` into expression statements, which the walk visits.
fn as_expression(stmt: &mut Stmt) {
    if let Stmt::Macro(syn::StmtMacro {
        attrs,
        mac,
        semi_token,
    }) = stmt
        && (ends_in(&mac.path, "asm") || ends_in(&mac.path, "poll"))
    {
        let (attrs, mac) = (attrs.clone(), mac.clone());
        *stmt = Stmt::Expr(Expr::Macro(ExprMacro { attrs, mac }), *semi_token);
    }
}
