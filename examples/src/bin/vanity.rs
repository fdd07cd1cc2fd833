//! One search on every GPU present. A match on any of them stops all, and so does Ctrl-C.

use anyhow::{Result, bail, ensure};
use cancel_examples::{BLOCK, Gpu, with_progress};
use cancel_host::{Job, Outcome, Progress, Race, launch};
use clap::Parser;
use example_kernels::vanity::NONCES;
use sha2::{Digest, Sha256};

/// What fits in one block of SHA-256, after the nonce and a space.
const LONGEST_TEXT: usize = 55 - 17;

/// Finds a nonce to put before a text, so that the SHA-256 hash of both starts as you like.
#[derive(Parser)]
struct Args {
    /// Up to 16 hexadecimal digits. Each one makes the search 16 times longer
    #[arg(default_value = rig::sized("c0ffee0", "cafe"), value_parser = parse_prefix)]
    prefix: String,
    /// The text, of up to 38 bytes
    #[arg(default_value = "hello, world")]
    text: String,
}

fn main() -> Result<()> {
    let Args { prefix, text } = Args::parse();
    let len = text.len();
    ensure!(
        len <= LONGEST_TEXT,
        "the text has {len} bytes: shorten it to {LONGEST_TEXT}"
    );
    let message = |nonce: u64| format!("{nonce:016x} {text}");
    let block = pad(&message(0));
    let spare_bits = 64 - 4 * prefix.len();
    let wanted = u64::from_str_radix(&prefix, 16)? << spare_bits;
    let mask = u64::MAX << spare_bits;

    let gpus = Gpu::all()?;
    let race = Race::new();
    let mut jobs = Vec::new();
    for (share, gpu) in (0u64..).zip(&gpus) {
        gpu.device.enter()?;
        let vanity = gpu.module.kernel("vanity")?;
        let grid = vanity.full_grid(BLOCK, 0)?;
        let job = Job::<u64>::new(&gpu.stream)?
            .in_race(&race)
            .cancel_on_ctrl_c()?;
        // SAFETY: the kernel takes these four values, and no memory.
        unsafe { launch!(job, vanity<<<grid, BLOCK, 0>>>(block, share * NONCES, wanted, mask))? };
        jobs.push(job);
    }
    println!("Looking for a hash that starts with {prefix}; Ctrl-C gives up");

    let counts: Vec<_> = jobs.iter().map(Job::progress).collect();
    let hashes = || counts.iter().map(Progress::get).sum();
    let wait = || {
        jobs.into_iter()
            .map(Job::wait_asleep)
            .collect::<Result<Vec<_>, _>>()
    };
    let mut found = false;
    for (number, outcome) in with_progress(None, "hashes", hashes, wait)?
        .iter()
        .enumerate()
    {
        match outcome {
            Outcome::Found(nonce) => {
                let message = message(*nonce);
                let hash = hex::encode(Sha256::digest(&message));
                println!("Device {number} found sha256({message:?}) = {hash}");
                ensure!(hash.starts_with(&prefix), "that is the wrong answer");
                found = true;
            }
            Outcome::Cancelled(why) => println!("Device {number} stopped: {why}"),
            Outcome::Completed => println!("Device {number} has tried all of its nonces"),
        }
    }
    if !found {
        bail!("no match in about {} hashes", hashes());
    }
    Ok(())
}

fn parse_prefix(prefix: &str) -> Result<String> {
    let is_hex = prefix.bytes().all(|digit| digit.is_ascii_hexdigit());
    ensure!(
        is_hex && (1..=16).contains(&prefix.len()),
        "give 1 to 16 of the digits 0-9 and a-f"
    );
    Ok(prefix.to_ascii_lowercase())
}

/// A short message as SHA-256 reads it: then a one bit, zeros, and its length in bits.
fn pad(message: &str) -> [u32; 16] {
    let mut bytes = [0; 64];
    bytes[..message.len()].copy_from_slice(message.as_bytes());
    bytes[message.len()] = 0x80;
    bytes[56..].copy_from_slice(&(8 * message.len() as u64).to_be_bytes());
    std::array::from_fn(|word| u32::from_be_bytes(bytes.as_chunks().0[word]))
}
