//! Listens for Ctrl-C, beside whoever else does.

use std::ffi::c_int;
use std::sync::LazyLock;

use async_signal::{Signal, Signals};
use futures_lite::StreamExt;

use crate::{CancellationToken, Error, Result, background};

/// What a shell reports for a process that SIGINT ended.
const INTERRUPTED: c_int = 130;

unsafe extern "C" {
    /// Ends the process as SIGINT would, with no exit handlers: those may wait for a kernel.
    safe fn _exit(status: c_int) -> !;
}

static TOKEN: LazyLock<Result<CancellationToken>> = LazyLock::new(|| {
    let mut presses = Signals::new([Signal::Int]).map_err(|error| {
        Error::invalid(format!(
            "cannot listen for Ctrl-C ({error}): cancel a token from your own handler"
        ))
    })?;
    let token = CancellationToken::new();
    let pressed = token.clone();
    background::spawn(async move {
        presses.next().await;
        pressed.cancel();
        presses.next().await;
        _exit(INTERRUPTED);
    });
    Ok(token)
});

/// Cancelled by the first Ctrl-C. The second ends the process.
pub fn token() -> Result<CancellationToken> {
    TOKEN.clone()
}
