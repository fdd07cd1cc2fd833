//! What can be told of a function from its syntax alone. Nothing here changes it.

mod calls;
mod captures;
mod counter;
mod facts;
mod scope;
mod work;

pub use calls::{Cooperation, first_use_of_handle, is_barrier};
pub use counter::{Counter, halves};
pub use facts::Facts;
pub use scope::Scope;
pub use work::Measure;

use syn::{Expr, Ident, Lit};

/// The expression without the wrappers that parentheses and `macro_rules!` add.
pub fn peel(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(inner) => peel(&inner.expr),
        Expr::Paren(inner) => peel(&inner.expr),
        _ => expr,
    }
}

/// The value of an integer literal. syn takes `2f32` for one too.
pub fn integer(expr: &Expr) -> Option<u128> {
    match peel(expr) {
        Expr::Lit(syn::ExprLit {
            lit: Lit::Int(int), ..
        }) if !int.suffix().starts_with('f') => int.base10_parse().ok(),
        _ => None,
    }
}

/// The name, if the expression is just that.
pub fn name(expr: &Expr) -> Option<&Ident> {
    match peel(expr) {
        Expr::Path(path) => path.path.get_ident(),
        _ => None,
    }
}
