//! A stop reaches code that the attribute cannot see, and without one that code is as it was.

use std::time::Duration;

use anyhow::Result;
use cancel_host::{Cause, Job, Outcome, launch};
use cancel_tests::kernels::cutting::churn;
use cancel_tests::kernels::cutting::reach::{chain, count_thirds, median_by_churn, tree};
use cancel_tests::{Bench, Mailbox, in_child, isolated};
use rig::DeviceBuffer;

/// Runs one warp. A `limit` stops it.
fn run(bench: &Bench, name: &str, n: u32, limit: Duration) -> Result<(Outcome, u32)> {
    let (kernel, started) = (bench.module.kernel(name)?, Mailbox::new(1)?);
    assert!(kernel.polls(), "{name}");
    let cells = DeviceBuffer::from_slice(&[0u32; 2])?;
    let job = Job::new(&bench.stream)?;
    unsafe { launch!(job, kernel<<<1, 32, 0>>>(cells.as_device_ptr(), n, started.address()))? };
    Ok((job.timeout(limit).wait()?, cells.as_host_vec()?[0]))
}

fn run_plain(bench: &Bench, name: &str, n: u32) -> Result<u32> {
    let (function, stream) = (bench.module.get_function(name)?, &bench.stream);
    let (cells, started) = (DeviceBuffer::from_slice(&[0u32; 2])?, Mailbox::new(1)?);
    unsafe {
        cust::launch!(function<<<1, 32, 0, stream>>>(cells.as_device_ptr(), n, started.address()))?
    };
    stream.synchronize()?;
    Ok(cells.as_host_vec()?[0])
}

#[test]
#[ignore = "needs a GPU"]
fn each_kernel_gives_the_right_value_and_stops_with_the_attribute_alone() -> Result<()> {
    const N: u32 = 3001;
    let bench = Bench::open()?;
    for (name, n, value) in [
        ("in_plain_function", N, churn(1, N)),
        ("in_iterator_chain", N, count_thirds(N)),
        ("in_recursion", N, tree(1, 10)),
        ("in_dyn_call", N, churn(1, N)),
        ("in_sort", N, median_by_churn(N)),
        // The number of solutions is sequence A000170 of the OEIS.
        ("in_queens", 11, 2680),
    ] {
        assert_eq!(
            run(&bench, name, n, Duration::MAX)?,
            (Outcome::Completed, value),
            "{name}"
        );
        let (outcome, value) = run(&bench, name, u32::MAX, Duration::from_millis(10))?;
        assert!(
            matches!(outcome, Outcome::Cancelled(stop) if stop.cause == Cause::Timeout),
            "{name}"
        );
        assert_eq!(value, 0, "{name}");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn plain_kernel_that_shares_a_function_runs_as_before() -> Result<()> {
    assert_eq!(
        run_plain(&Bench::open()?, "plain_caller", 100_000)?,
        churn(1, 100_000)
    );
    Ok(())
}

/// An overflow loses the context, so the plain kernel finds the limit in a process of its own.
#[test]
#[ignore = "needs a GPU"]
fn recursion_goes_as_deep_as_the_plain_kernels_on_the_default_stack() -> Result<()> {
    use cust::context::{CurrentContext, ResourceLimit};

    const DEPTH: &str = "CANCEL_TEST_DEPTH";
    if let Ok(depth) = std::env::var(DEPTH) {
        let (bench, depth) = (Bench::open()?, depth.parse()?);
        assert_eq!(
            run(&bench, "in_chain", depth, Duration::MAX)?,
            (Outcome::Completed, chain(1, depth))
        );
        return Ok(());
    }
    let search = in_child(&[], || {
        let bench = std::mem::ManuallyDrop::new(Bench::open()?);
        // Loading has raised it for the annotated kernels.
        CurrentContext::set_resource_limit(ResourceLimit::StackSize, 1024)?;
        let fits = |&depth: &u32| {
            run_plain(&bench, "plain_chain", depth).is_ok_and(|it| it == chain(1, depth))
        };
        println!("deepest: {}.", (1..10_000).take_while(fits).count());
        Ok(())
    })?;
    let Some(output) = search.map(|ended| ended.passed()).transpose()? else {
        return Ok(());
    };
    let depth = output
        .split_once("deepest: ")
        .and_then(|(_, rest)| rest.split('.').next());
    println!("the plain kernel goes {depth:?} deep");
    isolated(&[(DEPTH, depth.expect("it was printed"))], || Ok(()))
}
