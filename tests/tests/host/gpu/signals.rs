//! A cancel arrives while the driver is busy with calls that would hold up a copy or a stream's write.

use std::thread;

use anyhow::Result;
use cancel_host::{CancellationToken, Cause, Job, launch};
use cancel_tests::{Bench, isolated};
use cudarc::driver::{result, sys};
use cust::memory::LockedBuffer;
use rig::DeviceBuffer;

use super::SCALE;
use crate::common::*;

/// Cancels a kernel of `blocks` blocks while another thread is in `meddle`. The launch has a thread
/// of its own too, since it may block.
fn cancel_while(
    bench: &Bench,
    situation: &str,
    blocks: u32,
    meddle: impl FnOnce() -> Result<()> + Send,
) -> Result<()> {
    println!("cancelling while {situation}");
    let (endless, spinner) = (
        bench.module.kernel("host_endless")?,
        Spinner::new(&bench.module)?,
    );
    let token = CancellationToken::new();
    let job = Job::<()>::new(&bench.stream)?.cancel_on(&token);
    thread::scope(|scope| {
        let cancel = token.drop_guard();
        let waiting = scope.spawn(|| {
            unsafe { launch!(job, endless<<<blocks, 256, 0>>>(spinner.word.address()))? };
            job.wait()
        });
        spinner.await_start();
        let meddling = scope.spawn(|| {
            bench.device.enter()?;
            meddle()
        });
        thread::sleep(MOMENT);
        drop(cancel);
        assert_eq!(cause(waiting.join().unwrap()), Cause::Token);
        meddling.join().unwrap()
    })
}

fn cancel_in_every_situation() -> Result<()> {
    let bench = &Bench::open()?;
    let streams: Vec<_> = (0..39)
        .map(|_| bench.device.stream())
        .collect::<Result<_, _>>()?;

    let full = bench.module.kernel("host_endless")?.full_grid(256, 0)?;
    cancel_while(bench, "no SM is free", 2 * full, || Ok(()))?;

    let buffer = DeviceBuffer::from_slice(&vec![0u8; 1 << 24])?;
    cancel_while(bench, "another thread copies", 1, || {
        Ok(buffer.as_host_vec().map(drop)?)
    })?;
    cancel_while(bench, "another thread is in cuMemFree", 1, || {
        drop(buffer);
        Ok(())
    })?;

    let pinned = Box::into_raw(Box::new(LockedBuffer::new(&0u8, 1 << 22)?)).expose_provenance();
    cancel_while(bench, "another thread is in cuMemFreeHost", 1, || {
        // Any thread may free it, though cust does not let it be sent.
        drop(unsafe {
            Box::from_raw(std::ptr::with_exposed_provenance_mut::<LockedBuffer<u8>>(
                pinned,
            ))
        });
        Ok(())
    })?;

    let ptx = format!(".version 7.0\n.target sm_75\n.address_size 64\n{SCALE}");
    let lazy = cust::module::Module::from_ptx(ptx, &[])?;
    let scale_on = |stream: &rig::Stream| {
        let scale = lazy.get_function("host_scale")?;
        unsafe { Ok(stream.launch(&scale, 1, 1, 0, &[])?) }
    };
    cancel_while(bench, "another kernel is lazily loaded", 1, || {
        scale_on(&streams[0])
    })?;

    cancel_while(bench, "39 other streams wait on the kernel", 1, || {
        // The signature of cust's own `wait_event` differs between its revisions.
        let event = result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
        unsafe { result::event::record(event, bench.stream.as_inner().cast())? };
        streams.iter().try_for_each(|stream| {
            unsafe { sys::cuStreamWaitEvent(stream.as_inner().cast(), event, 0).result()? };
            scale_on(stream)
        })
    })?;

    println!("passing a deadline");
    let spinner = Spinner::new(&bench.module)?;
    let job = Job::<()>::new(&bench.stream)?.timeout(MOMENT);
    spinner.queue(&job)?;
    assert_eq!(cause(job.wait()), Cause::Timeout);
    Ok(assert_usable(bench)?)
}

const LAZY: (&str, &str) = ("CUDA_MODULE_LOADING", "LAZY");

#[test]
#[ignore = "needs a GPU"]
fn cancel_arrives_in_every_situation() -> Result<()> {
    isolated(&[LAZY], cancel_in_every_situation)
}

#[test]
#[ignore = "needs a GPU"]
fn cancel_arrives_with_one_connection_to_the_device() -> Result<()> {
    isolated(
        &[LAZY, ("CUDA_DEVICE_MAX_CONNECTIONS", "1")],
        cancel_in_every_situation,
    )
}

#[test]
#[ignore = "needs a GPU"]
fn cancel_arrives_when_launches_block() -> Result<()> {
    isolated(
        &[LAZY, ("CUDA_LAUNCH_BLOCKING", "1")],
        cancel_in_every_situation,
    )
}
