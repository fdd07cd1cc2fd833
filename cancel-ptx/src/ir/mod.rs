//! A function as basic blocks of instructions, and the ways to change and print one.

mod builder;
mod effect;
mod function;
mod instruction;
mod print;
mod registers;
mod routine;

use std::rc::Rc;

pub use self::builder::Builder;
pub(crate) use self::builder::emit;
pub use self::effect::{Barrier, BarrierAction, Effect, Mark, Unit};
pub use self::function::{
    BlockId, Circumstances, Depth, End, Function, Header, Variable, room_for,
};
pub use self::instruction::{Guard, Instruction, Operand, Source};
pub use self::registers::{Reg, Registers, type_bits};
pub use self::routine::Routine;

pub type Text = Rc<str>;

/// Every name that this crate makes up starts with it.
pub const PREFIX: &str = "__cancel_";
/// The registers in cancel-device's marks start with it.
pub const MARK_PREFIX: &str = "__cancel_mark_";
