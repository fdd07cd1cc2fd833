//! Times CUDA C++ candidates, each under a deadline. One never ends, and the search goes on past it.

use anyhow::Result;
use clap::Parser;

/// Compiles variants of a kernel with NVRTC, and finds the fastest one that is right.
#[derive(Parser)]
struct Args {
    /// How long each candidate may run
    #[arg(default_value = "100ms")]
    deadline: humantime::Duration,
}

fn main() -> Result<()> {
    let Args { deadline } = Args::parse();
    #[cfg(feature = "gpu")]
    if tuner::can_run() {
        return tuner::run(deadline.into());
    }
    println!(
        "Skipped: running each candidate for up to {deadline} needs an NVIDIA GPU, and NVRTC to compile it"
    );
    Ok(())
}

#[cfg(feature = "gpu")]
mod tuner {
    use std::time::{Duration, Instant};

    use anyhow::{Context, Result};
    use cancel_host::cudarc::Module;
    use cancel_host::{Job, Options, Outcome, launch, mark_cancellable};
    use cudarc::driver::CudaContext;
    use cudarc::nvrtc::compile_ptx;

    /// Sums an array, in which each thread takes `WORDS` at a time. With 3, no index ever equals `len`.
    const SOURCE: &str = r#"
        extern "C" __global__ void sum(const unsigned* words, unsigned long long len, unsigned* total) {
            unsigned long long threads = gridDim.x * blockDim.x, own = blockIdx.x * blockDim.x + threadIdx.x;
            unsigned sum = 0;
            for (unsigned long long start = 0; start != len; start += WORDS * threads) {
                for (unsigned word = 0; word < WORDS; word++) sum += words[(start + word * threads + own) & (len - 1)];
            }
            atomicAdd(total, sum);
        }"#;
    const LEN: usize = 1 << 26;

    pub fn can_run() -> bool {
        // SAFETY: NVRTC's initialisers are sound to run.
        cancel_host::gpu_count().is_ok() && unsafe { cudarc::nvrtc::sys::is_culib_present() }
    }

    pub fn run(deadline: Duration) -> Result<()> {
        let context = CudaContext::new(0)?;
        let stream = context.new_stream()?;
        let words = stream.clone_htod(&vec![3u32; LEN])?;
        let mut times = Vec::new();
        for at_a_time in [1, 2, 3, 4, 8] {
            let ptx = compile_ptx(format!("#define WORDS {at_a_time}\n{SOURCE}"))?.to_src();
            let module = Module::from_ptx(
                &context,
                mark_cancellable(&ptx, [("sum", Options::default())])?,
            )?;
            let (sum, mut total) = (module.kernel("sum")?, stream.alloc_zeros::<u32>(1)?);
            stream.synchronize()?;

            let (start, job) = (Instant::now(), Job::<()>::new(&stream)?.timeout(deadline));
            // SAFETY: the kernel stays within the buffers, which outlive the job.
            unsafe { launch!(job, sum<<<256, 256, 0>>>(&words, LEN as u64, &mut total))? };
            let (outcome, time) = (job.wait()?, start.elapsed());
            let verdict = match outcome {
                Outcome::Cancelled(why) => format!("stopped, since {why}"),
                _ if stream.clone_dtoh(&total)? != [3 * LEN as u32] => "wrong".into(),
                _ => {
                    times.push((time, at_a_time));
                    "right".into()
                }
            };
            println!("{at_a_time} at a time: {verdict}, after {time:.2?}");
        }
        let (time, best) = times
            .into_iter()
            .min()
            .context("no candidate was right in time")?;
        println!("The best takes {best} at a time, and {time:.2?}");
        Ok(())
    }
}
