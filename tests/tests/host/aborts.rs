//! What the host learns when a kernel fails, aborts, panics or faults.

use anyhow::Result;
use cancel_host::{CancellationToken, Error, Failure, Job, Outcome, launch};
use cancel_tests::kernels::host::CULPRIT;
use cancel_tests::{Bench, Mailbox, isolated};
use rig::DeviceBuffer;

use crate::common::*;

const SOURCE: &str = include_str!("../../kernels/src/host.rs");
const CODE: u32 = 0xdead_beef;

fn give_up(bench: &Bench, job: &Job, aborts: bool, word: Mailbox) -> cancel_host::Result<()> {
    let module = &bench.module;
    unsafe {
        launch!(job, module.host_give_up<<<(2, 2), (4, 2), 0>>>(CODE, u32::from(aborts), word.address()))
    }
}

#[track_caller]
fn assert_names_the_culprit(failure: &Failure, statement: &str) {
    assert_eq!((failure.code, &*failure.kernel), (CODE, "host_give_up"));
    assert_eq!([failure.block, failure.thread], CULPRIT);
    assert!(failure.file.ends_with("host.rs"), "{failure}");
    let line = SOURCE.lines().nth(failure.line as usize - 1);
    assert_eq!(line.map(str::trim), Some(statement));
}

#[track_caller]
fn assert_is_the_abort(error: Error) {
    let Error::Aborted(failure) = &error else {
        panic!("expected an abort, and got {error:?}");
    };
    assert_names_the_culprit(failure, "abort!(code);");
    assert!(error.to_string().ends_with("the CUDA context is lost"));
}

#[track_caller]
fn assert_is_a_fault<T: std::fmt::Debug>(outcome: cancel_host::Result<T>) {
    let is_fault = matches!(outcome, Err(Error::Driver { .. } | Error::Executor(_)));
    assert!(is_fault, "expected a fault, and got {outcome:?}");
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn failure_tells_its_code_kernel_place_block_and_thread() -> Result<()> {
    let bench = Bench::open()?;
    let word = Mailbox::new(1)?;
    let job = Job::new(&bench.stream)?;
    let module = &bench.module;
    // The failure must name the second of the job's kernels.
    unsafe { launch!(job, module.host_visit<<<1, 1, 0>>>(0u64, 0usize))? };
    give_up(&bench, &job, false, word)?;
    let failure = failure(job.wait());
    assert_names_the_culprit(&failure, "fail!(code);");
    let Failure { file, line, .. } = &failure;
    assert_eq!(
        failure.to_string(),
        format!(
            "kernel `host_give_up` failed with code {CODE} at {file}:{line}, in block (1, 1, 0), thread (3, 1, 0)"
        )
    );
    Ok(assert_usable(&bench)?)
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn abort_ends_threads_that_cannot_poll_and_tells_where() -> Result<()> {
    isolated(&[], || {
        let bench = Bench::open()?;
        let (word, spinner) = (Mailbox::new(1)?, Spinner::new(&bench.module)?);
        let token = CancellationToken::new();
        let job = Job::new(&bench.stream)?.cancel_on(&token);
        let bystander = Job::<()>::new(&bench.stream)?;
        give_up(&bench, &job, true, word)?;
        assert_is_a_fault(spinner.queue(&bystander).and_then(|()| bystander.wait()));
        assert_is_the_abort(job.sync().unwrap_err());
        token.cancel();
        assert_is_the_abort(job.wait().unwrap_err());
        Ok(())
    })
}

/// The launch itself is then the first call to learn of the trap.
#[cfg(feature = "gpu")]
#[test]
#[ignore = "needs a GPU"]
fn blocking_launch_reports_the_abort_itself() -> Result<()> {
    isolated(&[("CUDA_LAUNCH_BLOCKING", "1")], || {
        let bench = Bench::open()?;
        let job = Job::new(&bench.stream)?;
        assert_is_the_abort(give_up(&bench, &job, true, Mailbox::new(1)?).unwrap_err());
        assert_is_the_abort(job.wait().unwrap_err());
        Ok(())
    })
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn panic_is_neither_a_cancel_nor_an_abort() -> Result<()> {
    isolated(&[], || {
        let bench = Bench::open()?;
        let look_up = bench.module.kernel("host_look_up")?;
        let values = DeviceBuffer::from_slice(&[7u32])?;
        let run = |stream, index: usize| {
            let job = Job::<u32>::new(stream)?;
            unsafe { launch!(job, look_up<<<1, 1, 0>>>(values.as_device_ptr(), 1usize, index))? };
            let _ = rig::Stream::synchronize(stream);
            job.cancel();
            let progress = job.progress();
            job.wait().map(|outcome| (outcome, progress.get()))
        };
        let spare = bench.device.stream()?;
        assert_eq!(run(&bench.stream, 0)?, (Outcome::Found(7), 1));
        assert_is_a_fault(run(&bench.stream, 1));
        if cfg!(not(feature = "gpu")) {
            // Only the stream is lost here, and nothing of the faulty job reaches another's.
            assert_eq!(run(&spare, 0)?, (Outcome::Found(7), 1));
        }
        Ok(())
    })
}

#[cfg(feature = "gpu")]
#[test]
#[ignore = "needs a GPU"]
fn bad_address_is_neither_a_cancel_nor_an_abort() -> Result<()> {
    isolated(&[], || {
        let Bench { stream, module, .. } = &Bench::open()?;
        let job = Job::<()>::new(stream)?;
        unsafe { launch!(job, module.host_visit<<<1, 1, 0>>>(0u64, 1usize))? };
        assert!(stream.synchronize().is_err());
        job.cancel();
        assert_error_says(job.wait(), "CUDA_ERROR_ILLEGAL_ADDRESS");
        Ok(())
    })
}
