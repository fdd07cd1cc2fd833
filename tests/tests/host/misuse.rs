//! Mistakes give errors that name their cause, and leave the job intact.

use std::time::Duration;

use anyhow::Result;
use cancel_host::{Error, Job, Outcome, launch};
use cancel_tests::Bench;

use crate::common::*;

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn wrong_argument_count_or_size_is_refused() -> Result<()> {
    let Bench { stream, module, .. } = &Bench::open()?;
    let job = Job::<u32>::new(stream)?;
    let iterate = module.kernel("host_iterate")?;
    let refusals = unsafe {
        [
            (
                launch!(job, iterate<<<1, 1, 0>>>(0u32, 0u32)),
                "2 of [4, 4]",
            ),
            (
                launch!(job, iterate<<<1, 1, 0>>>(0u32, 0u32, 0u64, 0u8)),
                "4 of [4, 4, 8, 1]",
            ),
            (
                launch!(job, iterate<<<1, 1, 0>>>(0u64, 0u32, 0u32)),
                "3 of [8, 4, 4]",
            ),
        ]
    };
    for (refusal, given) in refusals {
        let words =
            format!("`host_iterate` takes arguments of [4, 4, 8] bytes, 3 in all, but got {given}");
        assert_error_says(refusal, &words);
    }
    let lengthless = unsafe { launch!(job, module.host_look_up<<<1, 1, 0>>>(0u64, 0usize)) };
    assert_error_says(lengthless, "a slice is a pointer and a length");
    Worker::new(module)?.queue(&job, Task::finishes(1))?;
    assert_eq!(job.wait()?, Outcome::Found(1));
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn wrong_result_type_is_refused_even_at_the_same_size() -> Result<()> {
    let Bench { stream, module, .. } = &Bench::open()?;
    let job = Job::<[f32; 16]>::new(stream)?;
    assert_error_says(
        unsafe { launch!(job, module.host_all_finish<<<1, 1, 0>>>(0u32)) },
        "finishes with `[u32; 16]` (64 bytes), but the job expects `[f32; 16]` (64 bytes)",
    );
    unsafe { launch!(job, module.host_bare_finish<<<1, 1, 0>>>())? };
    assert_error_says(job.wait(), "finishes with a bare `finish!()`");
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn impossible_grid_or_block_is_refused() -> Result<()> {
    let bench = Bench::open()?;
    let kernel = bench.module.kernel("host_bare_finish")?;
    let job = Job::<()>::new(&bench.stream)?;
    for (grid, block, words) in [
        ((0, 1), 1, "is empty"),
        ((1, 0), 1, "is empty"),
        ((1, 65536), 1, "too large"),
        ((1, 1), 0, "1 to 1024 threads"),
        ((1, 1), 1025, "1 to 1024 threads"),
    ] {
        assert_error_says(unsafe { launch!(job, kernel<<<grid, block, 0>>>()) }, words);
    }
    assert_error_says(kernel.full_grid(0, 0), "1 to 1024 threads");
    assert_error_says(job.poll_interval(Duration::ZERO), "from 1 us to 1 ms");
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn unknown_kernel_is_refused_with_the_known_ones() -> Result<()> {
    let bench = Bench::open()?;
    let refusal = bench.module.kernel("host_endles");
    let Err(Error::NoSuchKernel { name, known }) = refusal else {
        panic!("{refusal:?}");
    };
    assert_eq!(name, "host_endles");
    assert!(known.iter().any(|name| name == "host_endless"));
    assert!(!known.iter().any(|name| name == "host_plain"));
    Ok(())
}
