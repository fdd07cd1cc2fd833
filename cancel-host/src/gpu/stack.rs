//! Raises the stack limit by what gates add to recursive frames, so that the user's recursion still fits.

use parking_lot::Mutex;

use super::bindings::LIMIT_STACK_SIZE;
use super::context::Context;
use super::driver::{cuda, cuda_get};
use crate::Result;

/// For the slow path's own frames, on top of the deepest call.
const SLOW_PATH_BYTES: usize = 64;

/// A context's limit on each thread's stack.
pub struct StackLimit {
    context: Context,
    /// If it has been raised: what the user had, and what it became.
    raised: Mutex<Option<(usize, usize)>>,
}

impl StackLimit {
    pub fn new(context: Context) -> Self {
        Self {
            context,
            raised: Mutex::default(),
        }
    }

    /// Makes it so many percent more than the user's own. If that changes it, running kernels are waited for.
    pub fn leave_room(&self, percent: u32) -> Result<()> {
        if percent == 0 {
            return Ok(());
        }
        let mut raised = self.raised.lock();
        // SAFETY: the context is current.
        self.context.with(|| unsafe {
            let read = || cuda_get!("reading the stack limit", cuCtxGetLimit(LIMIT_STACK_SIZE));
            let current = read()?;
            let users = raised
                .filter(|&(_, ours)| ours == current)
                .map_or(current, |(users, _)| users);
            let needed = users + users * percent as usize / 100 + SLOW_PATH_BYTES;
            if current < needed {
                cuda!(
                    "raising the stack limit, since polls make each call of a recursion larger",
                    cuCtxSetLimit(LIMIT_STACK_SIZE, needed)
                )?;
                *raised = Some((users, read()?));
            }
            Ok(())
        })
    }
}

impl Drop for StackLimit {
    fn drop(&mut self) {
        if let Some((users, ours)) = *self.raised.get_mut() {
            // SAFETY: the context is current.
            let _ = self.context.with(|| unsafe {
                match cuda_get!("reading the stack limit", cuCtxGetLimit(LIMIT_STACK_SIZE))? == ours
                {
                    true => cuda!(
                        "restoring the stack limit",
                        cuCtxSetLimit(LIMIT_STACK_SIZE, users)
                    ),
                    false => Ok(()),
                }
            });
        }
    }
}
