//! What a piece of code contains.

use syn::visit::{self, Visit};
use syn::{Block, Expr, Ident, Item, Macro, Stmt};

use super::calls::{Cooperation, MacroKind, is_cheap_function, is_cheap_method};
use super::{name, peel};

#[derive(Clone, Copy, Default)]
pub struct Facts {
    /// A call or macro that may take any time.
    pub opaque: bool,
    pub loops: bool,
    pub macros: bool,
    /// Something other than a loop or a plain barrier at which a thread may be cut.
    pub cuts: bool,
    /// A barrier or collective, or something that may hold one.
    pub meets: bool,
    /// A closure in which threads may meet.
    pub meets_in_closure: bool,
    /// The handle is passed on, or may be.
    pub lends: bool,
    pub breaks: bool,
    pub continues: bool,
    pub no_poll: bool,
}

struct Collector<'a> {
    facts: Facts,
    /// A helper's `Cancel` parameter.
    handle: Option<&'a Ident>,
}

impl Facts {
    pub(super) fn of_stmts(stmts: &[Stmt], handle: Option<&Ident>) -> Self {
        let mut collector = Collector {
            facts: Self::default(),
            handle,
        };
        stmts.iter().for_each(|stmt| collector.visit_stmt(stmt));
        collector.facts
    }

    pub(super) fn of_loop(condition: Option<&Expr>, body: &Block, handle: Option<&Ident>) -> Self {
        let mut collector = Collector {
            facts: Self::of_stmts(&body.stmts, handle),
            handle,
        };
        condition
            .into_iter()
            .for_each(|condition| collector.visit_expr(condition));
        collector.facts
    }

    fn lend(&mut self) {
        (self.lends, self.meets, self.cuts, self.opaque) = (true, true, true, true);
    }

    fn meet(&mut self, cooperation: Cooperation) {
        self.meets = true;
        self.cuts |= cooperation != Cooperation::SyncThreads;
    }
}

impl<'ast> Visit<'ast> for Collector<'_> {
    fn visit_item(&mut self, _: &'ast Item) {}

    fn visit_attribute(&mut self, attr: &'ast syn::Attribute) {
        self.facts.no_poll |= attr.path().is_ident("no_poll");
        self.facts.cuts |= attr.path().is_ident("on_cut");
    }

    fn visit_expr(&mut self, expr: &'ast Expr) {
        let facts = &mut self.facts;
        match expr {
            Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_) => facts.loops = true,
            Expr::Break(_) => facts.breaks = true,
            Expr::Continue(_) => facts.continues = true,
            Expr::MethodCall(call) => facts.opaque |= !is_cheap_method(&call.method.to_string()),
            Expr::Call(call) => match (Cooperation::of_call(call), peel(&call.func)) {
                (Some(cooperation), _) => facts.meet(cooperation),
                (None, Expr::Path(function)) => facts.opaque |= !is_cheap_function(&function.path),
                (None, _) => facts.opaque = true,
            },
            Expr::Path(_) if self.handle.is_some() && name(expr) == self.handle => facts.lend(),
            Expr::Closure(closure) => {
                let met = std::mem::take(&mut facts.meets);
                visit::visit_expr_closure(self, closure);
                self.facts.meets_in_closure |= self.facts.meets;
                self.facts.meets |= met;
                self.facts.opaque = true;
                return;
            }
            Expr::Const(_) => return,
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_macro(&mut self, mac: &'ast Macro) {
        let facts = &mut self.facts;
        facts.macros = true;
        if let Some(cooperation) = Cooperation::of_macro(mac) {
            facts.meet(cooperation);
        }
        match MacroKind::of(mac) {
            MacroKind::Standard => {}
            MacroKind::Leaves => facts.cuts = true,
            MacroKind::Meets => facts.meet(Cooperation::Block),
            MacroKind::Lends => facts.lend(),
            MacroKind::Unknown => {
                facts.lend();
                (facts.breaks, facts.continues) = (true, true);
            }
        }
    }
}
