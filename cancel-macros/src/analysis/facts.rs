//! What a piece of code contains.

use syn::visit::{self, Visit};
use syn::{Expr, Ident, Item, Macro};

use super::calls::{Cooperation, MacroKind, is_cheap_function, is_cheap_method};
use super::{name, peel};
use crate::names::{ends_in, mentions};

#[derive(Clone, Copy, Default)]
pub struct Facts {
    /// A call or macro that may take any time.
    pub opaque: bool,
    pub loops: bool,
    /// How deeply its loops nest.
    pub height: u32,
    /// An item, closure or macro of which a second copy would be another thing.
    pub declares: bool,
    pub macros: bool,
    /// Something other than a loop or a plain barrier at which a thread may be cut.
    pub cuts: bool,
    /// A barrier or collective, or something that may hold one.
    pub meets: bool,
    /// A closure in which threads may meet.
    pub meets_in_closure: bool,
    /// A closure in which a thread may be cut.
    pub cuts_in_closure: bool,
    /// The handle is passed on, or may be.
    pub lends: bool,
    pub breaks: bool,
    pub continues: bool,
    pub assigns: bool,
    pub no_poll: bool,
}

pub(super) struct Collector<'a> {
    facts: Facts,
    /// A helper's `Cancel` parameter.
    handle: Option<&'a Ident>,
}

impl Facts {
    /// The facts of what `visit` walks.
    pub(super) fn collect(handle: Option<&Ident>, visit: impl FnOnce(&mut Collector)) -> Self {
        let mut collector = Collector {
            facts: Self::default(),
            handle,
        };
        visit(&mut collector);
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
    fn visit_item(&mut self, _: &'ast Item) {
        self.facts.declares = true;
    }

    fn visit_attribute(&mut self, attr: &'ast syn::Attribute) {
        self.facts.no_poll |= attr.path().is_ident("no_poll");
        self.facts.cuts |= attr.path().is_ident("on_cut");
    }

    fn visit_expr(&mut self, expr: &'ast Expr) {
        let facts = &mut self.facts;
        match expr {
            Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_) => {
                facts.loops = true;
                let beside = std::mem::take(&mut facts.height);
                visit::visit_expr(self, expr);
                self.facts.height = beside.max(self.facts.height + 1);
                return;
            }
            Expr::Assign(_) => facts.assigns = true,
            Expr::Break(leaving) => {
                facts.breaks = true;
                // If it is misplaced, rustc would say so once for each copy.
                facts.declares |= leaving.expr.is_some() && leaving.label.is_none();
            }
            Expr::Continue(_) => facts.continues = true,
            Expr::MethodCall(call) => facts.opaque |= !is_cheap_method(&call.method.to_string()),
            Expr::Call(call) => match (Cooperation::of_call(call), peel(&call.func)) {
                (Some(cooperation), _) => facts.meet(cooperation),
                (None, Expr::Path(function)) => facts.opaque |= !is_cheap_function(&function.path),
                (None, _) => facts.opaque = true,
            },
            Expr::Path(_) if self.handle.is_some() && name(expr) == self.handle => facts.lend(),
            Expr::Closure(closure) => {
                let before = *facts;
                (facts.meets, facts.loops, facts.cuts) = Default::default();
                visit::visit_expr_closure(self, closure);
                let facts = &mut self.facts;
                facts.meets_in_closure |= facts.meets;
                facts.cuts_in_closure |= facts.loops || facts.cuts;
                facts.meets |= before.meets;
                facts.loops |= before.loops;
                facts.cuts |= before.cuts;
                (facts.opaque, facts.declares) = (true, true);
                return;
            }
            Expr::Const(_) | Expr::Async(_) => return facts.declares = true,
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_macro(&mut self, mac: &'ast Macro) {
        let facts = &mut self.facts;
        facts.macros = true;
        facts.declares |= ends_in(&mac.path, "asm") || mentions(mac.tokens.clone(), "static");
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
                (facts.breaks, facts.continues, facts.declares) = (true, true, true);
            }
        }
    }
}
