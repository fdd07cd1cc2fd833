//! The hash that ties a cubin to its PTX. It is the name of a variable, so a loaded module can be
//! asked for it.

use twox_hash::XxHash3_128;

use crate::parse::tokens;

/// The name starts like this.
pub const STEM: &str = "__cancel_hash_";

/// The declaration that ends a finished module starts like this.
pub const DECLARATION: &str = ".visible .global .b8 ";

/// The name for a module that has `text` before that declaration. It depends on this crate's version
/// and slow path, and not on comments or line endings.
pub fn symbol(text: &str) -> String {
    let mut hasher = XxHash3_128::new();
    let all = [env!("CARGO_PKG_VERSION"), crate::slow_path::TEXT, text];
    for token in all.into_iter().flat_map(tokens) {
        hasher.write(token.as_bytes());
        hasher.write(b" ");
    }
    format!("{STEM}{:032x}", hasher.finish_128())
}
