//! The names that generated code uses. Locals and labels are hygienic, so users' never collide.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};

/// The path of `cancel-device`, under whatever name the user's manifest gives it.
pub fn device_crate() -> TokenStream {
    let name = match crate_name("cancel-device") {
        Ok(FoundCrate::Name(name)) => name,
        Ok(FoundCrate::Itself) | Err(_) => "cancel_device".into(),
    };
    let name = Ident::new(&name, Span::mixed_site());
    quote!(::#name)
}

/// `quote!` with hygienic locals and labels.
macro_rules! hygienic {
    ($($tokens:tt)*) => {
        quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*)
    };
}
pub(crate) use hygienic;

/// As [`hygienic`], parsed.
macro_rules! parse_hygienic {
    ($($tokens:tt)*) => {
        syn::parse_quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*)
    };
}
pub(crate) use parse_hygienic;

/// A span that is as hygienic, and at which errors point to the user's token.
pub fn near(token: Span) -> Span {
    Span::mixed_site().located_at(token)
}

/// Whether the path ends in `name`.
pub fn ends_in(path: &syn::Path, name: &str) -> bool {
    path.segments.last().is_some_and(|last| last.ident == name)
}

/// Whether the attribute is `name`, or wraps it as `unsafe(..)` and `cfg_attr(..)` do.
pub fn has(attr: &syn::Attribute, name: &str) -> bool {
    !attr.path().is_ident("doc") && mentions(attr.to_token_stream(), name)
}

/// Those of the attributes that can remove what they stand on.
pub fn conditions(attrs: &[syn::Attribute]) -> TokenStream {
    attrs
        .iter()
        .filter(|attr| has(attr, "cfg"))
        .map(ToTokens::to_token_stream)
        .collect()
}

/// Whether `name` stands anywhere in the tokens.
pub fn mentions(tokens: TokenStream, name: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        proc_macro2::TokenTree::Ident(ident) => ident == name,
        proc_macro2::TokenTree::Group(group) => mentions(group.stream(), name),
        _ => false,
    })
}
