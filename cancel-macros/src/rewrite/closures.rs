//! Closures poll if they are marked, or if that cannot change what they are.

use syn::visit_mut::VisitMut;
use syn::{Attribute, ExprClosure};

use super::{Place, Rewriter, shapes, take_attribute};
use crate::names::hygienic;

impl Rewriter<'_> {
    pub(super) fn closure(&mut self, closure: &mut ExprClosure) {
        let marked = self.take_marker(&mut closure.attrs, "cancellable");
        let no_poll = self.take_marker(&mut closure.attrs, "no_poll");
        self.visit_attributes_mut(&mut closure.attrs);
        let captures = marked || self.scope.may_capture_handle(closure);
        let facts = self.scope.facts_of_expr(&closure.body);
        let muted = self.place.muted || no_poll;
        if no_poll {
            self.shield_meetings(&closure.body);
        }
        if captures {
            let may_run_unpolled = self.place.in_let && self.scope.facts.no_poll;
            let inside = Place {
                muted: muted || may_run_unpolled && !marked,
                in_unsafe: self.place.in_unsafe,
                ..Place::default()
            };
            self.within(
                |place| *place = inside,
                |this| this.visit_expr_mut(&mut closure.body),
            );
        } else {
            Unmark.visit_expr_mut(&mut closure.body);
        }

        // A borrow of a loop's or a block's handle would not let the closure outlive that.
        let borrows_briefly = self.place.rebound && closure.capture.is_none();
        if !no_poll && !borrows_briefly {
            return;
        }
        let handle = match muted {
            true => hygienic!(__cancel_by_hand.muted()),
            false => hygienic!(__cancel_by_hand),
        };
        if captures && (facts.loops || facts.meets || facts.cuts) {
            shapes::prepend(&mut closure.body, self.bind(&handle));
        } else if facts.macros {
            // This captures the handle only if one of the macros does.
            let binding = super::handle_macro(&handle, &hygienic!(__cancel_by_hand));
            shapes::prepend(&mut closure.body, vec![binding]);
        }
    }
}

/// Removes `#[no_poll]` from code that is left alone, where it holds anyway.
struct Unmark;

impl VisitMut for Unmark {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_attributes_mut(&mut self, attrs: &mut Vec<Attribute>) {
        take_attribute(attrs, "no_poll");
    }
}
