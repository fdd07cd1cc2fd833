//! Shared memory, constants, parameters and symbols stay the user's, up to each limit.

use anyhow::Result;
use cancel_device::options::KernelOptions;
use cancel_host::{Cause, Job, Module, Outcome, launch};
use cancel_tests::Bench;
use rig::DeviceBuffer;

use super::module_of;
use crate::common::*;

const HEAD: &str = "k__cancellable(.param .u64 out, .param .u32 n)";
const OPTIONS: [KernelOptions; 4] = [
    KernelOptions::empty(),
    KernelOptions::BLOCK,
    KernelOptions::BETWEEN_BLOCKS.union(KernelOptions::REPORT),
    KernelOptions::BETWEEN_LAUNCHES,
];

/// Each thread sets its word of `cells` to 1, and adds it up `n` times.
const ADD_UP: &str = "
    ld.param.u64 %rd1, [out]; ld.param.u32 %r1, [n];
    mov.u32 %r2, %tid.x; mov.u32 %r3, cells; mad.lo.u32 %r3, %r2, 4, %r3;
    st.volatile.shared.u32 [%r3], 1;
    bar.sync 0;
    mov.u32 %r4, 0; mov.u32 %r5, 0;
again:
    ld.volatile.shared.u32 %r6, [%r3];
    add.u32 %r4, %r4, %r6; add.u32 %r5, %r5, 1;
    setp.lt.u32 %p1, %r5, %r1;
    @%p1 bra again;
    mad.wide.u32 %rd1, %r2, 4, %rd1;
    st.u32 [%rd1], %r4;";

/// `module` has [`ADD_UP`], or something that gives the same.
fn assert_adds_up(bench: &Bench, module: &Module, shared: u32) -> Result<()> {
    let (kernel, out) = (module.kernel("k")?, DeviceBuffer::from_slice(&[0u32; 256])?);
    let job = Job::<()>::new(&bench.stream)?;
    unsafe { launch!(job, kernel<<<1, 256, shared>>>(out.as_device_ptr(), 100_000u32))? };
    assert_eq!(job.sync()?, Outcome::Completed);
    assert_eq!(out.as_host_vec()?, [100_000; 256]);
    if kernel.polls() {
        unsafe { launch!(job, kernel<<<1, 256, shared>>>(out.as_device_ptr(), ENDLESS))? };
        assert_eq!(cause(job.timeout(MOMENT).wait()), Cause::Timeout);
    }
    Ok(assert_usable(bench)?)
}

#[test]
#[ignore = "needs a GPU"]
fn all_shared_memory_is_the_users_under_every_option() -> Result<()> {
    let bench = Bench::open()?;
    // cuda_std declares dynamic shared memory with a size, which a plain kernel loses from its limit too.
    let (sized, dynamic, fixed) = (
        ".extern .shared .align 16 .b8 cells[16];",
        ".extern .shared .align 16 .b8 cells[];",
        ".shared .align 4 .b8 cells[49152];",
    );
    for options in OPTIONS {
        for (cells, shared) in [
            (sized, 1024),
            (sized, (48 << 10) - 16),
            (dynamic, 48 << 10),
            (fixed, 0),
        ] {
            println!("{options:?}, {shared} bytes and {cells}");
            assert_adds_up(
                &bench,
                &Module::from_ptx(module_of(cells, HEAD, options, ADD_UP), &[])?,
                shared,
            )?;
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn all_constant_memory_is_the_users() -> Result<()> {
    let variables = ".shared .align 4 .b8 cells[1024]; .visible .const .align 4 .b8 table[65536];";
    let bench = Bench::open()?;
    assert_adds_up(
        &bench,
        &Module::from_ptx(
            module_of(variables, HEAD, KernelOptions::empty(), ADD_UP),
            &[],
        )?,
        0,
    )
}

#[test]
#[ignore = "needs a GPU"]
fn parameters_work_up_to_the_limit_and_past_it_the_error_says_so() -> Result<()> {
    let bench = Bench::open()?;
    let load = |bytes, version| {
        let head = format!("k__cancellable(.param .align 4 .b8 large[{bytes}])");
        Module::from_ptx(
            module_of("", &head, KernelOptions::empty(), "").replace(".version 8.0", version),
            &[],
        )
    };
    // 4096 bytes are all that a kernel could have before PTX 8.1.
    let (fits, job) = (load(4096, ".version 8.0")?, Job::<()>::new(&bench.stream)?);
    unsafe { launch!(job, fits.k<<<1, 1, 0>>>([0u32; 1024]))? };
    assert_eq!(job.wait()?, Outcome::Completed);
    assert_error_says(
        load(32_760, ".version 8.1")?.kernel("k"),
        "its parameters take 32760 bytes",
    );
    Ok(())
}

/// Keeps so many values alive around a loop, which reads a table that has the kernel's name in its own.
fn crowded(values: u32) -> String {
    let each = |line: &dyn Fn(u32) -> String| String::from_iter((10..10 + values).map(line));
    let table = "switch_$_table_$_k__cancellable";
    let body = format!(
        "ld.param.u64 %rd1, [out]; ld.param.u32 %r1, [n]; mov.u32 %r2, %tid.x; mov.u32 %r3, 0;
        {}
        again: ld.global.u32 %r4, [{table}];
        {}
        add.u32 %r3, %r3, %r4; setp.lt.u32 %p1, %r3, %r1; @%p1 bra again;
        mov.u32 %r4, %tid.x; mad.wide.u32 %rd1, %r4, 8, %rd1; st.u32 [%rd1], %r3; st.u32 [%rd1+4], %r2;",
        each(&|at| format!("mul.lo.u32 %r{at}, %r2, {};", at * at + 1)),
        each(&|at| format!("mad.lo.u32 %r{at}, %r{at}, %r{at}, %r2; xor.b32 %r2, %r2, %r{at};")),
    );
    module_of(
        &format!(".global .align 4 .u32 {table} = 1;"),
        HEAD,
        KernelOptions::empty(),
        &body,
    )
}

#[test]
#[ignore = "needs a GPU"]
fn kernel_takes_1024_threads_whenever_it_would_without_its_polls() -> Result<()> {
    let (bench, mut limited) = (Bench::open()?, 0);
    let out = DeviceBuffer::from_slice(&[0u32; 2048])?;
    for values in (48..60).step_by(2) {
        let plain = cust::module::Module::from_ptx(crowded(values), &[])?;
        if plain
            .get_function("k__cancellable")?
            .max_active_blocks_per_multiprocessor(1024.into(), 0)?
            == 0
        {
            continue;
        }
        let module = Module::from_ptx(crowded(values), &[])?;
        let (kernel, job) = (module.kernel("k")?, Job::<()>::new(&bench.stream)?);
        // A grid of this size runs neither of the copies.
        let unchanged = kernel.footprint((kernel.full_grid(32, 0)? / 3).into(), 32)?;
        limited += u32::from(unchanged != kernel.footprint(1, 1024)?);
        unsafe { launch!(job, kernel<<<1, 1024, 0>>>(out.as_device_ptr(), values))? };
        assert_eq!(job.sync()?, Outcome::Completed);
        assert!(
            out.as_host_vec()?
                .iter()
                .step_by(2)
                .all(|&count| count == values)
        );
        unsafe { launch!(job, kernel<<<1, 1024, 0>>>(out.as_device_ptr(), ENDLESS))? };
        assert_eq!(cause(job.timeout(MOMENT).wait()), Cause::Timeout);
    }
    assert!(
        limited > 0,
        "no kernel needed a limit, so this tests nothing"
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn small_grid_gives_the_output_of_a_full_one_and_stops() -> Result<()> {
    let bench = Bench::open()?;
    let module = Module::from_ptx(crowded(40), &[])?;
    let (kernel, job) = (module.kernel("k")?, Job::<()>::new(&bench.stream)?);
    let [small, full] = [1, kernel.full_grid(32, 0)?].map(|blocks| -> Result<_> {
        let out = DeviceBuffer::from_slice(&[0u32; 64])?;
        unsafe { launch!(job, kernel<<<blocks, 32, 0>>>(out.as_device_ptr(), 1000u32))? };
        assert_eq!(job.sync()?, Outcome::Completed);
        Ok((out.as_host_vec()?, out))
    });
    let (words, out) = small?;
    assert_eq!((words[0], &words), (1000, &full?.0));
    unsafe { launch!(job, kernel<<<1, 32, 0>>>(out.as_device_ptr(), ENDLESS))? };
    assert_eq!(cause(job.timeout(MOMENT).wait()), Cause::Timeout);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn mbarrier_pipeline_gives_the_right_sum_and_ends_when_its_producer_is_cut() -> Result<()> {
    // Thread 0 works and puts a number in `cell`. Thread 32 adds it up and writes the sum for all.
    let body = "
        ld.param.u64 %rd1, [out]; ld.param.u32 %r1, [n]; mov.u32 %r2, %tid.x;
        setp.eq.u32 %p1, %r2, 0; setp.eq.u32 %p2, %r2, 32;
        @%p1 mbarrier.init.shared.b64 [full], 1;
        @%p1 mbarrier.init.shared.b64 [empty], 1;
        bar.sync 0;
        mov.u32 %r3, 0; mov.u32 %r4, 0;
        @%p2 bra consume;
        @!%p1 ret;
    produce:
        st.shared.u32 [cell], 1;
        mbarrier.arrive.shared.b64 %rd2, [full];
        and.b32 %r5, %r3, 1;
    until_empty:
        mbarrier.try_wait.parity.shared.b64 %p3, [empty], %r5;
        @!%p3 bra until_empty;
        add.u32 %r3, %r3, 1; setp.lt.u32 %p3, %r3, %r1; @%p3 bra produce;
        ret;
    consume:
        and.b32 %r5, %r3, 1;
    until_full:
        mbarrier.try_wait.parity.shared.b64 %p3, [full], %r5;
        @!%p3 bra until_full;
        ld.shared.u32 %r6, [cell]; add.u32 %r4, %r4, %r6; st.shared.u32 [cell], 0;
        mbarrier.arrive.shared.b64 %rd2, [empty];
        add.u32 %r3, %r3, 1; setp.lt.u32 %p3, %r3, %r1; @%p3 bra consume;
        mov.u32 %r3, 0;
    write:
        mad.wide.u32 %rd3, %r3, 4, %rd1; st.u32 [%rd3], %r4;
        add.u32 %r3, %r3, 1; setp.lt.u32 %p3, %r3, 256; @%p3 bra write;";
    let variables =
        ".shared .align 8 .b64 full; .shared .align 8 .b64 empty; .shared .align 4 .b32 cell;";
    let bench = Bench::open()?;
    assert_adds_up(
        &bench,
        &Module::from_ptx(
            module_of(variables, HEAD, KernelOptions::empty(), body),
            &[],
        )?,
        0,
    )
}
