//! Tells a kernel from a helper by its signature and attributes.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::{
    Error, FnArg, GenericParam, ItemFn, Pat, Result, ReturnType, Safety, Signature, Type,
    Visibility,
};

use crate::names::{ends_in, mentions};
use crate::options::Options;

pub enum Role {
    /// One that is not `marked` only looks like a kernel. It may have a `cfg_attr(.., kernel)`
    /// for the GPU alone, which rustc removes before this macro runs on the host.
    Kernel { marked: bool },
    /// With the name of its `Cancel` parameter, unless the `handle` option stands in for one.
    Helper(Option<Ident>),
}

impl Role {
    pub fn of(function: &ItemFn, options: &Options) -> Result<Self> {
        let sig = &function.sig;
        if let Some(token) = sig.constness {
            let message = "a `const fn` cannot poll: remove `const`, or remove `#[cancellable]`";
            return Err(Error::new(token.span, message));
        }
        if let Some(token) = sig.asyncness {
            return Err(Error::new(
                token.span,
                "GPU code cannot be `async`: remove it",
            ));
        }
        let is_marked = function.attrs.iter().any(|attr| {
            ends_in(attr.path(), "kernel")
                || attr.path().is_ident("cfg_attr") && mentions(attr.to_token_stream(), "kernel")
        });
        let handle = sig.inputs.iter().find_map(|input| match input {
            FnArg::Typed(input) => match peel_type(&input.ty) {
                Type::Path(ty) if ends_in(&ty.path, "Cancel") => Some(input),
                _ => None,
            },
            FnArg::Receiver(_) => None,
        });
        match handle {
            Some(input) if is_marked => Err(Error::new_spanned(
                input,
                "a kernel gets its handle from the job: remove this parameter, and use `handle!()`",
            )),
            Some(input) if options.handle.is_some() => Err(Error::new_spanned(
                input,
                "this parameter is the helper's handle already: remove the `handle` option",
            )),
            Some(input) => match &*input.pat {
                Pat::Ident(pat) => Ok(Self::Helper(Some(pat.ident.clone()))),
                pat => Err(Error::new_spanned(
                    pat,
                    "name this parameter: `cancel: Cancel`",
                )),
            },
            None if options.handle.is_some() && !is_marked => Ok(Self::Helper(None)),
            // A `#[kernel]` that ran first has left an ABI behind.
            None if is_marked || sig.abi.is_some() => {
                check_kernel(sig).map(|()| Self::Kernel { marked: true })
            }
            None if looks_like_kernel(function) => Ok(Self::Kernel { marked: false }),
            None => Err(neither(sig)),
        }
    }
}

/// The error for a function that has no handle and cannot get one.
pub fn neither(sig: &Signature) -> Error {
    Error::new(
        sig.ident.span(),
        "this is neither a kernel nor a helper: add `#[kernel]` (first, if it is renamed), \
         or a parameter `cancel: Cancel` to which the kernel passes `handle!()`",
    )
}

fn looks_like_kernel(function: &ItemFn) -> bool {
    matches!(function.vis, Visibility::Public(_))
        && matches!(function.sig.safety, Safety::Unsafe(_))
        && check_kernel(&function.sig).is_ok()
}

/// Checks that the host could launch a function with this signature.
fn check_kernel(sig: &Signature) -> Result<()> {
    let is_generic = |param: &&GenericParam| !matches!(param, GenericParam::Lifetime(_));
    if let Some(param) = sig.generics.params.iter().find(is_generic) {
        let message = "a kernel cannot be generic: call a generic helper from one kernel per type";
        return Err(Error::new_spanned(param, message));
    }
    if let Some(receiver) = sig.receiver() {
        let message = "a kernel cannot be a method: make it a free function that calls this one";
        return Err(Error::new_spanned(receiver, message));
    }
    match &sig.output {
        ReturnType::Type(_, ty) if !matches!(peel_type(ty), Type::Tuple(unit) if unit.elems.is_empty()) =>
        {
            let message =
                "a kernel returns nothing: use `result = T` and `finish!(value)`, or a buffer";
            Err(Error::new_spanned(ty, message))
        }
        _ => Ok(()),
    }
}

/// The type without the wrappers that parentheses and `macro_rules!` add.
pub fn peel_type(ty: &Type) -> &Type {
    match ty {
        Type::Group(inner) => peel_type(&inner.elem),
        Type::Paren(inner) => peel_type(&inner.elem),
        _ => ty,
    }
}

/// The element type, if this is a reference to a slice.
pub fn slice_element(ty: &Type) -> Option<&Type> {
    match peel_type(ty) {
        Type::Reference(reference) => match peel_type(&reference.elem) {
            Type::Slice(slice) => Some(&slice.elem),
            _ => None,
        },
        _ => None,
    }
}
