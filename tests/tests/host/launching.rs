//! The size of a launch.

use anyhow::Result;
use cancel_host::{Cause, Dim3, Job, Outcome, launch};
use cancel_tests::Bench;
use rig::{DeviceBuffer, sized};

use crate::common::*;

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn grid_stride_visits_each_index_once_from_any_grid() -> Result<()> {
    let bench = Bench::open()?;
    let visit = bench.module.kernel("host_visit")?;
    let block = sized(256, 8);
    let sizes: [(Dim3, Dim3); 2] = [
        (visit.full_grid(block, 0)?.into(), block.into()),
        ((3, 2, 2).into(), (5, 3, 2).into()),
    ];
    for (grid, block) in sizes {
        for len in [0, 1, sized(1_000_003, 1009)] {
            let visits = DeviceBuffer::from_slice(&vec![0u32; len + 1])?;
            let job = Job::<()>::new(&bench.stream)?;
            unsafe { launch!(job, visit<<<grid, block, 0>>>(visits.as_device_ptr(), len))? };
            assert_eq!(job.wait()?, Outcome::Completed);
            let visits = visits.as_host_vec()?;
            assert_eq!(visits.iter().position(|&count| count != 1), Some(len));
        }
    }
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn full_grid_is_resident_at_once_and_one_block_more_is_not() -> Result<()> {
    let bench = Bench::open()?;
    let roll_call = bench.module.kernel("host_roll_call")?;
    let block = sized(256, 2);
    let call = |grid: u32| -> Result<_> {
        let present = DeviceBuffer::from_slice(&[0u32])?;
        let job = Job::<()>::new(&bench.stream)?;
        unsafe { launch!(job, roll_call<<<grid, block, 0>>>(present.as_device_ptr()))? };
        Ok((job, present))
    };
    let full = roll_call.full_grid(block, 0)?;
    let (job, _present) = call(full)?;
    assert_eq!(job.timeout(100 * MOMENT).wait()?, Outcome::Completed);
    let (job, _present) = call(full + 1)?;
    assert_eq!(cause(job.timeout(3 * MOMENT).wait()), Cause::Timeout);
    Ok(())
}
