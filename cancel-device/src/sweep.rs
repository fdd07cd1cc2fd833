//! Stops a job at one chosen poll of one thread, for tests on a GPU.

use crate::control::field;
use crate::stop::Link;
use crate::{grid, sys};

impl Link<'_> {
    /// Counts a poll, and tells whether it is the chosen one.
    #[inline(always)]
    pub fn is_chosen_poll(self) -> bool {
        let launch = self.launch;
        let number = grid::block_number().wrapping_mul(grid::block_size());
        if launch.stopper == 0 || number.wrapping_add(grid::thread_number()) != launch.stopper - 1 {
            return false;
        }
        let polls = field!(launch.host, HostRecord.status.polls);
        // SAFETY: see `Link`. No other thread writes these words while the launch runs.
        unsafe {
            let passed = sys::load_host(polls);
            sys::store_host(polls, passed.saturating_add(1));
            passed == sys::load_host(field!(launch.host, HostRecord.stop_after))
        }
    }
}
