//! The procedural macros of `cancel-device`. Depend on that crate, not on this one.

mod expand;
mod names;
mod options;
mod portable;
mod rewrite;
mod role;
mod ungroup;

use proc_macro::TokenStream;

use crate::names::hygienic;

/// Makes a kernel, or a helper that it calls, stoppable.
///
/// It goes on a kernel, before or after `#[kernel]`. A stop then reaches the kernel's entry, and each
/// loop and recursion that it can run, wherever that was written. Its barriers and warp collectives
/// notice a thread that was cut.
///
/// A helper needs the attribute and a `Cancel` parameter only to use the macros and attributes
/// below, or for the CPU executor to stop its loops.
///
/// | Option | Meaning |
/// |---|---|
/// | `result = T` | The type that `finish!` hands to the host: `Pod`, at most 4 KiB |
/// | `every = N` | Poll every `N` iterations instead of at the default pace |
/// | `block` | One warp at a time polls for its whole block |
/// | `report` | A stopped launch can tell which blocks ran |
/// | `repeatable` | A cut block may start over, so a launch can be resumed |
/// | `stop = between_blocks` | A block runs wholly or not at all; a launch can be resumed |
/// | `stop = between_launches` | A launch runs wholly or not at all |
/// | `handle = EXPR` | For a helper that finds its `Cancel` elsewhere, such as `self.cancel` |
///
/// | Within the function | Meaning |
/// |---|---|
/// | `#[no_poll]` on a loop, block or closure | Nothing that runs in it is cut by a poll |
/// | `#[on_cut(CODE)]` on a loop | Cut only between iterations, and run `CODE` first |
#[proc_macro_attribute]
pub fn cancellable(options: TokenStream, item: TokenStream) -> TokenStream {
    with_function(item, |function| expand::expand(options.into(), function))
}

/// Marks a kernel, as `cuda_std::kernel` does.
///
/// For rustc's own target, the crate needs `#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]`.
#[proc_macro_attribute]
pub fn kernel(_: TokenStream, item: TokenStream) -> TokenStream {
    with_function(item, portable::kernel)
}

#[doc(hidden)]
#[proc_macro_attribute]
pub fn ptx_kernel(_: TokenStream, item: TokenStream) -> TokenStream {
    with_function(item, portable::ptx_kernel)
}

/// `#[address_space(shared)]` gives each block its own contents of a `static mut`, which start
/// undefined. On rustc's own target the static must be declared inside a kernel.
#[proc_macro_attribute]
pub fn address_space(space: TokenStream, item: TokenStream) -> TokenStream {
    let space = syn::parse_macro_input!(space);
    portable::address_space(&space, &syn::parse_macro_input!(item)).into()
}

/// A function that does not parse is passed through, so that rustc reports the real error.
fn with_function(
    item: TokenStream,
    expand: impl FnOnce(syn::ItemFn) -> proc_macro2::TokenStream,
) -> TokenStream {
    let here = |message| syn::Error::new(proc_macro2::Span::call_site(), message);
    let tokens = item.clone().into();
    // rustc does not lint the braces of a block that it knows to be a macro's argument.
    let spelt_out =
        ungroup::statements(&tokens).map(|item| hygienic!(#[allow(unused_braces)] #item));
    let error = match syn::parse2(spelt_out.unwrap_or(tokens)) {
        Ok(syn::Item::Fn(mut function)) => {
            ungroup::expressions(&mut function);
            return expand(function).into();
        }
        Ok(syn::Item::Verbatim(_)) if syn::parse::<syn::TraitItemFn>(item.clone()).is_ok() => {
            here("this function has no body: put the attribute on each implementation of it")
        }
        // rustc may well accept this, and the attribute must not then do nothing.
        Err(error) if ungroup::has_groups(item.clone().into()) => syn::Error::new(
            error.span(),
            format!("{error}: end each statement that a macro passes in with a `;`"),
        ),
        Ok(syn::Item::Verbatim(_)) | Err(_) => return item,
        Ok(_) => here("this attribute goes on a function: put it on each kernel or method"),
    };
    TokenStream::from_iter([error.into_compile_error().into(), item])
}
