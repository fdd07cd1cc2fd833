//! The process's Ctrl-C handler.

use std::ffi::c_int;
use std::sync::LazyLock;

use crate::{CancellationToken, Error, Result};

/// What a shell reports for a process that SIGINT ended.
const INTERRUPTED: c_int = 130;

unsafe extern "C" {
    /// Ends the process as SIGINT would, with no exit handlers: those may wait for a kernel.
    safe fn _exit(status: c_int) -> !;
}

static TOKEN: LazyLock<Result<CancellationToken>> = LazyLock::new(|| {
    let token = CancellationToken::new();
    let pressed = token.clone();
    let handler = move || {
        if pressed.is_cancelled() {
            _exit(INTERRUPTED);
        }
        pressed.cancel();
    };
    ctrlc::set_handler(handler).map_err(|error| {
        Error::invalid(format!(
            "cannot handle Ctrl-C ({error}): cancel a token from your own handler"
        ))
    })?;
    Ok(token)
});

/// Cancelled by the first Ctrl-C. The second ends the process.
pub fn token() -> Result<CancellationToken> {
    TOKEN.clone()
}
