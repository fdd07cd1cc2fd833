//! Stops at chosen polls, for tests.

use cancel_device::Pod;

use crate::{Job, Result, StopAt, Stream};

/// The module, finished so that a thread polls every time it passes a place where it could be cut. It is very
/// slow, and only for [`sweep`] and [`Job::stop_at`].
pub fn sweep_ptx(ptx: &str) -> Result<String> {
    Ok(cancel_ptx::finish_for_sweep(ptx)?.ptx().into())
}

/// Tests a stop on a GPU, at every poll of some threads. Returns how many stops were tried.
///
/// For each of `starts`, `test` gets a job that stops at that poll, then one that stops at the thread's next
/// poll, and so on until the thread ends before it. `test` launches kernels of a module from [`sweep_ptx`],
/// waits, and checks what was written.
pub fn sweep<'s, T: Pod>(
    stream: &'s impl Stream,
    starts: impl IntoIterator<Item = StopAt>,
    mut test: impl FnMut(Job<'s, T>) -> Result<()>,
) -> Result<usize> {
    let mut stops = 0;
    for start in starts {
        for poll in start.poll.. {
            let stop = StopAt { poll, ..start };
            let job = Job::new(stream)?.stop_at(stop);
            let signal = job.signal.clone();
            trying(stop, || test(job))?;
            if signal.stopper_polls() <= poll {
                break;
            }
            stops += 1;
        }
    }
    Ok(stops)
}

/// Says where the stop was if the test fails or panics.
pub(crate) fn trying(stop: impl std::fmt::Debug, test: impl FnOnce() -> Result<()>) -> Result<()> {
    struct Trying<D: std::fmt::Debug>(Option<D>);
    impl<D: std::fmt::Debug> Drop for Trying<D> {
        fn drop(&mut self) {
            if let Some(stop) = &self.0 {
                eprintln!("the sweep failed with {stop:?}");
            }
        }
    }
    let mut trying = Trying(Some(stop));
    test().inspect(|()| trying.0 = None)
}
