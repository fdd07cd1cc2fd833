//! What the tests of the attribute share. They run on the CPU executor only.
//!
//! A *construct* is a kernel `fn name(t: &Trace)` in a file that ends in [`variants!`]. The build
//! script copies the file without the attribute and with each option, and [`check`] compares the
//! copies' traces. Each loop of a construct that is meant to poll leaves at least [`N`] effects.

mod check;
pub mod library;
mod run;
mod trace;

pub use check::check;
pub use run::{Runner, settings};
pub use trace::{Effect, Guard, Trace};

/// Enough iterations for several strips, and few enough for a `u8`.
pub const N: u32 = 250;

/// What a file of constructs imports.
pub mod prelude {
    pub use cancel_device::portable::{kernel, thread};
    pub use cancel_device::{Cancel, PollExt, cancellable, fail, finish, handle, poll};

    pub use crate::{Guard, N, Trace, variants};
}

/// Includes the copies of this file of constructs, and their tests.
#[macro_export]
macro_rules! variants {
    ($file:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $file));
    };
}
