//! Words that the host and a running kernel share.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use cancel_host::Result;

/// Zeroed host memory that kernels can reach, so reading it needs no copy and waits for no kernel.
/// It is never freed, for freeing would wait. Make it before a kernel runs, for the same reason.
#[derive(Clone, Copy)]
pub struct Mailbox(&'static [AtomicU32]);

impl Mailbox {
    pub fn new(words: usize) -> Result<Self> {
        #[cfg(feature = "gpu")]
        let memory = cust::memory::LockedBuffer::new(&0u32, words)?;
        #[cfg(not(feature = "gpu"))]
        let memory = vec![0u32; words];
        let start = std::mem::ManuallyDrop::new(memory).as_mut_ptr();
        // SAFETY: the words are leaked, and nothing else names them.
        Ok(Self(unsafe {
            std::slice::from_raw_parts(start.cast(), words)
        }))
    }

    /// The argument for a kernel's `*mut u32`.
    pub fn address(self) -> u64 {
        self.0.as_ptr().expose_provenance() as u64
    }

    pub fn get(self, word: usize) -> u32 {
        self.0[word].load(SeqCst)
    }

    pub fn set(self, word: usize, value: u32) {
        self.0[word].store(value, SeqCst);
    }
}
