//! The first thread to find a string stops the whole grid, and hands its position to the host.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cancel_examples::{BLOCK, Gpu};
use cancel_host::{Job, Outcome, launch};
use clap::Parser;
use clap::builder::NonEmptyStringValueParser;
use rig::DeviceBuffer;

/// Finds the first occurrence of a string in a text file, or in generated text.
#[derive(Parser)]
struct Args {
    /// A text file: UTF-8, or UTF-16 with a byte-order mark
    #[arg(requires = "needle")]
    file: Option<PathBuf>,
    /// The exact string to look for
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    needle: Option<String>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let (text, needles) = match (&args.file, &args.needle) {
        (Some(file), Some(needle)) => (read(file)?, vec![needle.as_str()]),
        _ => (generate("NEEDLE"), vec!["NEEDLE", "THIMBLE"]),
    };
    let gpu = Gpu::first()?;
    let pool = DeviceBuffer::from_slice(text.as_bytes())?;
    for needle in needles {
        let found = find_first(&gpu, &pool, needle)?;
        ensure!(found == text.find(needle), "{found:?} is the wrong answer");
        match found {
            Some(at) => {
                let (line, column) = line_and_column(&text[..at]);
                println!("{needle:?} is at line {line}, column {column}");
            }
            None => println!("{needle:?} is not there"),
        }
    }
    Ok(())
}

/// The thread that wins need not have the earliest match, so it looks again before each one found.
fn find_first(gpu: &Gpu, pool: &DeviceBuffer<u8>, needle: &str) -> Result<Option<usize>> {
    let search = gpu.module.kernel("search")?;
    let grid = search.full_grid(BLOCK, 0)?;
    let needle = DeviceBuffer::from_slice(needle.as_bytes())?;
    let (mut first, mut end) = (None, pool.len());
    while end >= needle.len() {
        let job = Job::<usize>::new(&gpu.stream)?;
        // SAFETY: the arguments are two slices, which outlive the job.
        unsafe {
            launch!(job, search<<<grid, BLOCK, 0>>>(
                pool.as_device_ptr(), end, needle.as_device_ptr(), needle.len()
            ))?;
        }
        match job.wait()? {
            Outcome::Found(at) => (first, end) = (Some(at), at + needle.len() - 1),
            Outcome::Completed => break,
            Outcome::Cancelled(why) => bail!("gave up: {why}"),
        }
    }
    Ok(first)
}

fn read(file: &Path) -> Result<String> {
    let name = file.display();
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {name}"))?;
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let encoding = encoding.name();
    ensure!(
        !malformed,
        "{name} is not {encoding} text: convert it to UTF-8"
    );
    Ok(text.into_owned())
}

/// The place that follows `before`, as an editor counts it.
fn line_and_column(before: &str) -> (usize, usize) {
    let before = before.replace("\r\n", "\n");
    let mut lines = before.rsplit(['\n', '\r']);
    let column = lines.next().map_or(0, |last| last.chars().count());
    (lines.count() + 1, column + 1)
}

/// Lines of random small letters, with `needle` a third of the way in.
fn generate(needle: &str) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let character = |at| match at % 80 {
        79 => '\n',
        _ => random.lowercase(),
    };
    let mut text: String = (0..rig::sized(1 << 27, 1 << 20)).map(character).collect();
    text.insert_str(text.len() / 3, needle);
    text
}
