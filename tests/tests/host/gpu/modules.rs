//! Modules through cust.

use anyhow::Result;
use cancel_host::{Cause, Error, Job, Module, Outcome, launch};
use cancel_tests::kernels::host::{Crowd, ENDED};
use cancel_tests::{Bench, Mailbox};
use cust::error::CudaError;
use cust::function::FunctionAttribute::NumRegisters;
use cust::memory::CopyDestination;
use cust::module::ModuleJitOption;
use rig::{DeviceBuffer, Kernels, Stream};

use super::{assemble, cubin, ptx_with_globals};
use crate::common::*;

fn assert_has_globals_and_stops(module: &Module, stream: &Stream) -> Result<()> {
    let mut total = module.native().get_global::<u32>(c"host_total")?;
    total.copy_from(&6)?;
    module
        .native()
        .get_global::<u32>(c"host_factor")?
        .copy_from(&7)?;
    let scale = module.get_function("host_scale")?;
    unsafe { stream.launch(&scale, 1, 1, 0, &[])? };
    stream.synchronize()?;
    let mut product = 0;
    total.copy_to(&mut product)?;
    assert_eq!(product, 42);

    let job = Job::<()>::new(stream)?;
    Spinner::new(module)?.start(&job)?;
    job.cancel();
    assert_eq!(cause(job.wait()), Cause::Requested);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn ptx_takes_jit_options_and_keeps_its_globals_and_constants() -> Result<()> {
    let bench = Bench::open()?;
    let module = Module::from_ptx(ptx_with_globals()?, &[ModuleJitOption::MaxRegisters(40)])?;
    let registers = module
        .kernel("host_crowded")?
        .native()
        .get_attribute(NumRegisters)?;
    assert!(registers <= 40, "{registers} registers");
    assert_has_globals_and_stops(&module, &bench.stream)
}

#[test]
#[ignore = "needs a GPU"]
fn cubin_loads_and_keeps_its_globals_and_constants() -> Result<()> {
    let bench = Bench::open()?;
    let module = Module::from_cubin(cubin()?, ptx_with_globals()?, &[])?;
    assert_has_globals_and_stops(&module, &bench.stream)
}

#[test]
#[ignore = "needs a GPU"]
fn broken_ptx_and_a_cubin_of_other_or_unfinished_ptx_are_refused() -> Result<()> {
    let _bench = Bench::open()?;
    let other = rig::ptx(Kernels::Tests)?.replace("host_endless", "host_another");
    assert_error_says(
        Module::from_cubin(cubin()?, &other, &[]),
        "not assembled from this PTX",
    );
    let ptx = rig::ptx(Kernels::Tests)?;
    assert_error_says(
        Module::from_cubin(assemble(&ptx)?, &ptx, &[]),
        "with its polls",
    );
    assert_error_says(Module::from_ptx(super::SCALE, &[]), "PTX");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn each_kind_of_kernel_is_refused_as_the_other() -> Result<()> {
    let Bench { module, .. } = &Bench::open()?;
    assert_error_says(module.kernel("host_plain"), "add `#[cancellable]`");
    assert_error_says(
        module.get_function("host_endless"),
        "launch it through a `Job`",
    );
    assert_eq!(
        module.native().get_function("host_endless").err(),
        Some(CudaError::NotFound)
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn plain_kernel_behind_a_stopped_job_still_runs() -> Result<()> {
    let Bench { stream, module, .. } = &Bench::open()?;
    let (plain, word) = (module.get_function("host_plain")?, Mailbox::new(1)?);
    let job = Job::<()>::new(stream)?;
    Spinner::new(module)?.start(&job)?;
    unsafe { cust::launch!(plain<<<1, 1, 0, stream>>>(word.address()))? };
    drop(job);
    stream.synchronize()?;
    assert_eq!(word.get(0), ENDED);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn kernel_at_the_register_limit_launches_1024_threads() -> Result<()> {
    const ROUNDS: u32 = 20;
    let bench = Bench::open()?;
    let crowded = bench.module.kernel("host_crowded")?;
    let registers = crowded.native().get_attribute(NumRegisters)?;
    assert!(
        registers > 56,
        "with {registers} registers it tests nothing"
    );
    assert!(crowded.full_grid(1024, 0)? > 0);
    for (block, shared) in [(1024u32, 0), (1024, 256), (896, 0), (256, 0)] {
        let out = DeviceBuffer::from_slice(&vec![0u32; block as usize])?;
        let job = Job::<()>::new(&bench.stream)?;
        unsafe { launch!(job, crowded<<<1, block, shared>>>(ROUNDS, out.as_device_ptr()))? };
        assert_eq!(job.sync()?, Outcome::Completed);
        let expected = (0..block).map(|thread| {
            let mut crowd = Crowd::new(thread);
            (0..ROUNDS).fold(0, |carry, _| crowd.stir(carry))
        });
        assert_eq!(out.as_host_vec()?, expected.collect::<Vec<_>>());
        unsafe { launch!(job, crowded<<<1, block, shared>>>(ENDLESS, out.as_device_ptr()))? };
        assert_eq!(cause(job.timeout(MOMENT).wait()), Cause::Timeout);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn launch_that_the_driver_refuses_leaves_the_job_as_it_was() -> Result<()> {
    let bench = Bench::open()?;
    let (worker, spinner) = (Worker::new(&bench.module)?, Spinner::new(&bench.module)?);
    let visit = bench.module.kernel("host_visit")?;
    let [fresh, used] = [Job::new(&bench.stream)?, Job::new(&bench.stream)?];
    worker.queue(&used, Task::completes(1))?;
    let endless = Job::<()>::new(&bench.stream)?;
    spinner.start(&endless)?;
    for job in [&fresh, &used] {
        let refusal = unsafe { launch!(job, visit<<<1, 1, (1 << 24)>>>(0u64, 0usize)) };
        assert!(matches!(refusal, Err(Error::Driver { .. })), "{refusal:?}");
        job.cancel();
        // It queued nothing, so there is no reason to wait for the other job.
        assert_eq!(job.wait_timeout(100 * MOMENT)?, Outcome::Completed);
    }
    drop(endless);
    Ok(assert_usable(&bench)?)
}
