//! The adapter for cudarc. It shares the bench's primary context.

use std::sync::Arc;
use std::thread;

use anyhow::Result;
use cancel_host::cudarc::Module;
use cancel_host::{Cause, Graph, Job, Outcome, launch};
use cancel_tests::kernels::host::STARTED;
use cancel_tests::{Bench, Mailbox, eventually};
use cudarc::driver::{CudaContext, CudaStream, LaunchConfig};
use rig::Kernels;

use super::{cubin, ptx_with_globals};
use crate::common::*;

fn open() -> Result<(Bench, Arc<CudaContext>, Module)> {
    let bench = Bench::open()?;
    let context = CudaContext::new(0)?;
    let module = Module::from_ptx(&context, rig::ptx(Kernels::Tests)?)?;
    Ok((bench, context, module))
}

fn assert_stops(module: &Module, stream: &Arc<CudaStream>) -> Result<()> {
    let word = Mailbox::new(1)?;
    let job = Job::<()>::new(stream)?;
    unsafe { launch!(job, module.host_endless<<<2, 64, 0>>>(word.address()))? };
    eventually(|| word.get(0) == STARTED);
    assert!(runs_undisturbed(&job));
    let job = job.timeout(MOMENT);
    // The per-thread stream of this thread is not that of the one that waits.
    let outcome = thread::scope(|scope| scope.spawn(|| job.wait()).join().unwrap());
    assert_eq!(cause(outcome), Cause::Timeout);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn kernels_stop_on_created_default_and_per_thread_streams() -> Result<()> {
    let (_bench, context, module) = open()?;
    [
        context.new_stream()?,
        context.default_stream(),
        context.per_thread_stream(),
    ]
    .iter()
    .try_for_each(|stream| assert_stops(&module, stream))
}

#[test]
#[ignore = "needs a GPU"]
fn slices_and_views_are_passed_and_ordered_across_streams() -> Result<()> {
    const LEN: usize = 1 << 20;
    let (_bench, context, module) = open()?;
    let [first, second] = [context.new_stream()?, context.new_stream()?];
    let (visit, look_up) = (module.kernel("host_visit")?, module.kernel("host_look_up")?);
    let mut visits = first.alloc_zeros::<u32>(LEN)?;
    let job = Job::<u32>::new(&first)?;
    unsafe {
        // One warp takes long enough for a launch that was not ordered to overtake it.
        launch!(job, visit<<<1, 32, 0>>>(&mut visits, LEN))?;
        launch!(job, visit<<<1, 32, 0>>>(&mut visits.slice_mut(LEN / 2..), LEN / 2))?;
        launch!(job, look_up<<<1, 1, 0, second>>>(&visits, LEN, LEN - 1))?;
    }
    assert_eq!(job.wait()?, Outcome::Found(2));
    let visits = second.clone_dtoh(&visits)?;
    assert_eq!(visits.iter().position(|&count| count != 1), Some(LEN / 2));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn graph_is_captured_replayed_and_stopped() -> Result<()> {
    let (_bench, context, module) = open()?;
    let (endless, word) = (module.kernel("host_endless")?, Mailbox::new(1)?);
    let stream = context.new_stream()?;
    let capture = |stream| {
        Graph::<()>::capture(stream, |job| unsafe {
            launch!(job, endless<<<1, 32, 0>>>(word.address()))
        })
    };
    let graph = capture(&stream)?;
    for _ in 0..2 {
        let job = Job::new(&stream)?;
        word.set(0, 0);
        unsafe { job.replay(&graph)? };
        eventually(|| word.get(0) == STARTED);
        assert_eq!(cause(job.timeout(MOMENT).wait()), Cause::Timeout);
    }
    let default = context.default_stream();
    assert_error_says(capture(&default), "a default stream cannot");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn misuse_is_named_as_through_cust() -> Result<()> {
    let (_bench, context, module) = open()?;
    assert_error_says(module.kernel("host_plain"), "add `#[cancellable]`");
    assert_error_says(
        module.load_function("host_endless"),
        "launch it through a `Job`",
    );
    assert!(module.native().load_function("host_endless").is_err());
    let stream = context.new_stream()?;
    let job = Job::<()>::new(&stream)?;
    assert_error_says(
        unsafe { launch!(job, module.host_endless<<<1, 1, 0>>>(0u32)) },
        "1 in all, but got",
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn cubin_loads_and_keeps_its_globals_and_constants() -> Result<()> {
    let (_bench, context, _) = open()?;
    let module = Module::from_cubin(&context, cubin()?, ptx_with_globals()?)?;
    let stream = context.new_stream()?;
    let global = |name| module.native().get_global(name, &stream);
    stream.memcpy_htod(&6u32.to_ne_bytes(), &mut global("host_total")?)?;
    stream.memcpy_htod(&7u32.to_ne_bytes(), &mut global("host_factor")?)?;
    let scale = module.load_function("host_scale")?;
    let one_thread = LaunchConfig {
        grid_dim: (1, 1, 1),
        block_dim: (1, 1, 1),
        shared_mem_bytes: 0,
    };
    unsafe { stream.launch_builder(&scale).launch(one_thread)? };
    assert_eq!(
        stream.clone_dtoh(&global("host_total")?)?,
        42u32.to_ne_bytes()
    );
    assert_stops(&module, &stream)
}
