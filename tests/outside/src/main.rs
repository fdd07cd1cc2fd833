//! Runs the kernel on the CPU executor, and finishes the first PTX file into the second.

use std::error::Error;
use std::time::Duration;
use std::{env, fs};

use cancel_host::cpu::{Module, Stream};
use cancel_host::{Job, Outcome, check_ptx, finish_ptx, launch};
use outside_kernels as _;

const MODULUS: u32 = 10_007;

fn square_root(residue: u32, timeout: Duration) -> cancel_host::Result<Outcome<u64>> {
    let (kernel, stream) = (Module::new().kernel("square_root")?, Stream::new());
    let job = Job::new(&stream)?.timeout(timeout);
    // SAFETY: these are the kernel's arguments.
    unsafe { launch!(job, kernel<<<2, 32, 0>>>(residue, MODULUS))? };
    job.wait()
}

fn main() -> Result<(), Box<dyn Error>> {
    let found = square_root(1234 * 1234 % MODULUS, Duration::from_secs(600))?;
    assert!(matches!(found, Outcome::Found(1234 | 8773)), "{found:?}");

    // -1 is no square modulo a prime of the form 4k + 3.
    let stopped = square_root(MODULUS - 1, Duration::from_millis(50))?;
    assert!(matches!(stopped, Outcome::Cancelled(_)), "{stopped:?}");

    let path = |at| env::args_os().nth(at).ok_or("name two PTX files");
    let ptx = fs::read_to_string(path(1)?)?;
    assert!(check_ptx(&ptx)?.kernels["square_root"].clone()?.polls);
    fs::write(path(2)?, finish_ptx(&ptx)?)?;

    println!("{found:?}, then {stopped:?}; the PTX is accepted");
    Ok(())
}
