//! Kernels in CUDA C++ on a GPU, launched as their users launch them.

#![cfg(feature = "gpu")]
#![allow(clippy::undocumented_unsafe_blocks)]

mod launches;
mod stops;

use std::sync::Arc;

use anyhow::Result;
use cancel_host::cudarc::Module;
use cancel_host::{Call, Job, Kernel, Options, Outcome, mark_cancellable};
use cancel_tests::{Bench, cuda};
use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr, LaunchConfig, PushKernelArg,
};

const BLOCK: u32 = 256;
/// What the output holds before a launch.
const UNTOUCHED: u32 = 0;

fn tree(x: u32, depth: u32) -> u32 {
    let mix = |x: u32| {
        let x = x.wrapping_mul(1664525).wrapping_add(1013904223);
        x ^ (x >> 15)
    };
    match depth {
        0 => mix(x),
        _ => mix(tree(x, depth - 1)) ^ tree(x.wrapping_add(depth), depth - 1).wrapping_mul(3),
    }
}

/// Input and output for the kernels, and their PTX as it was compiled.
struct Rig {
    stream: Arc<CudaStream>,
    ptx: String,
    input: CudaSlice<u32>,
    output: CudaSlice<u32>,
    blocks: u32,
    tiles: u32,
    _watchdog: Bench,
}

impl Rig {
    fn new(blocks: u32, tiles: u32) -> Result<Self> {
        let context = CudaContext::new(0)?;
        let (stream, (major, minor)) = (context.new_stream()?, context.compute_capability()?);
        let mut random = fastrand::Rng::with_seed(1);
        let words = Vec::from_iter((0..blocks * tiles * BLOCK).map(|_| random.u32(..) | 1));
        Ok(Self {
            ptx: cuda::compile(10 * major + minor, &[])?,
            input: stream.clone_htod(&words)?,
            output: stream.alloc_zeros(words.len())?,
            stream,
            blocks,
            tiles,
            _watchdog: Bench::open()?,
        })
    }

    fn marked(&self, name: &str, options: Options) -> Result<String> {
        Ok(mark_cancellable(&self.ptx, [(name, options)])?)
    }

    fn kernel_of(&self, ptx: &str, name: &str) -> Result<Kernel<CudaFunction>> {
        Ok(Module::from_ptx(self.stream.context(), ptx)?.kernel(name)?)
    }

    fn kernel(&self, name: &str, options: Options) -> Result<Kernel<CudaFunction>> {
        self.kernel_of(&self.marked(name, options)?, name)
    }

    fn plain(&self, name: &str) -> Result<CudaFunction> {
        Ok(Module::from_ptx(self.stream.context(), &self.ptx)?.load_function(name)?)
    }

    fn addresses(&self) -> [u64; 2] {
        [&self.input, &self.output].map(|it| it.device_ptr(&self.stream).0)
    }

    fn call<'a, 's>(
        &self,
        job: &'a Job<'s>,
        kernel: &'a Kernel<CudaFunction>,
    ) -> Call<'a, 's, (), CudaFunction> {
        let [input, output] = self.addresses();
        let call = job
            .call(kernel, self.blocks, BLOCK)
            .arg(input)
            .arg(output)
            .arg(self.tiles);
        if kernel.name() == "across_grid" {
            call.cooperative()
        } else {
            call
        }
    }

    /// Gives the output, and clears it.
    fn take_output(&self) -> Result<Vec<u32>> {
        let words = self.stream.clone_dtoh(&self.output)?;
        let (start, bytes) = (self.addresses()[1], 4 * words.len());
        unsafe {
            cudarc::driver::result::memset_d8_async(start, 0, bytes, self.stream.cu_stream())?
        };
        self.stream.synchronize()?;
        Ok(words)
    }

    /// What the plain kernel writes, through cudarc's own launch.
    fn expected(&self, name: &str) -> Result<Vec<u32>> {
        // From ptxas 13.0, this plain kernel writes out of bounds: its lanes part in the recursion, and then
        // each group counts the tiles in the one register that the warp has for that.
        if name == "recursive" {
            return Ok(self
                .stream
                .clone_dtoh(&self.input)?
                .into_iter()
                .map(|word| tree(word, word % 7))
                .collect());
        }
        let (plain, [input, output]) = (self.plain(name)?, self.addresses());
        let config = LaunchConfig {
            grid_dim: (self.blocks, 1, 1),
            block_dim: (BLOCK, 1, 1),
            shared_mem_bytes: 0,
        };
        let mut launch = self.stream.launch_builder(&plain);
        launch.arg(&input).arg(&output).arg(&self.tiles);
        match name {
            "across_grid" => unsafe { launch.launch_cooperative(config)? },
            _ => unsafe { launch.launch(config)? },
        };
        self.take_output()
    }

    /// Takes the output, which must be all that was expected, or after a stop a part of that. Tells whether it
    /// was a part that is not empty.
    #[track_caller]
    fn check(&self, outcome: Outcome, expected: &[u32]) -> bool {
        let found = self.take_output().unwrap();
        let may_lack = outcome != Outcome::Completed;
        let wrong = (0..found.len())
            .find(|&at| found[at] != expected[at] && !(may_lack && found[at] == UNTOUCHED));
        assert_eq!(
            wrong, None,
            "a word is made up, in a job that was {outcome:?}"
        );
        found != expected && found.iter().any(|&word| word != UNTOUCHED)
    }
}
