//! Where a thread can be cut, where it cannot, and what it has stored by then.

#![allow(clippy::undocumented_unsafe_blocks)]

#[cfg(feature = "gpu")]
mod reach;
mod stores;
mod whole;

use std::time::Duration;

use anyhow::{Result, ensure};
use cancel_host::{Job, Outcome, launch};
use cancel_tests::{Bench, Mailbox, eventually, rounds, spin_for};
use rig::DeviceBuffer;

/// Runs `blocks` blocks of one thread, again and again, and cancels each run at a random moment. Gives
/// the cells after each.
fn cells_after_cuts(name: &str, blocks: u32, n: u32, cells: &[u32]) -> Result<Vec<Vec<u32>>> {
    let bench = Bench::open()?;
    let (kernel, started) = (bench.module.kernel(name)?, Mailbox::new(1)?);
    let mut random = fastrand::Rng::with_seed(1);
    let cut = |_| {
        let cells = DeviceBuffer::from_slice(cells)?;
        let job = Job::<()>::new(&bench.stream)?
            .poll_interval(Duration::from_micros(1 << random.u32(..9)))?;
        started.set(0, 0);
        unsafe {
            launch!(job, kernel<<<blocks, 1, 0>>>(cells.as_device_ptr(), n, started.address()))?
        };
        eventually(|| started.get(0) == 1);
        spin_for(Duration::from_micros(random.u64(..300)));
        job.cancel();
        let outcome = job.wait()?;
        ensure!(
            matches!(outcome, Outcome::Cancelled(_)),
            "{name}: {outcome:?}"
        );
        Ok(cells.as_host_vec()?)
    };
    (0..rounds(200, 20)).map(cut).collect()
}

/// Asserts that `holds` is true after every cut of a lone thread, and that the thread sometimes did work first.
fn assert_after_cuts(name: &str, n: u32, holds: impl Fn(&[u32]) -> bool) -> Result<()> {
    let all = cells_after_cuts(name, 1, n, &[0; 3])?;
    for cells in &all {
        ensure!(holds(cells), "{name} left {cells:?}");
    }
    ensure!(
        all.iter().any(|cells| cells[0] != 0),
        "{name} never got anywhere"
    );
    Ok(())
}
