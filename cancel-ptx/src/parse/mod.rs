//! Reads PTX. A module is split into its items, and only the functions that an annotated kernel can
//! reach are read further. Everything else stays as the text that it was.

mod body;
mod header;
mod instruction;
mod module;
mod tokens;

pub use self::instruction::template;
pub use self::module::{Declaration, Definition, Module};
pub use self::tokens::tokens;
