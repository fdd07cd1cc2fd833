//! A long render shows its progress, can run in time slices, and keeps its tiles when it is stopped.

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use cancel_examples::{Gpu, with_progress};
use cancel_host::{Blocks, Job, Outcome, launch, launch_in_slices};
use clap::{Parser, value_parser};
use example_kernels::render::{ONE, TILE, escape_time};
use rig::DeviceBuffer;

/// Draws a deep zoom into the Mandelbrot set. After Ctrl-C, unfinished tiles are a grey checkerboard.
#[derive(Parser)]
#[command(allow_negative_numbers = true)]
struct Args {
    /// The PNG file to write [default: mandelbrot.png, beside this program]
    #[arg(long, short)]
    output: Option<PathBuf>,
    /// The width in pixels
    #[arg(long, default_value_t = rig::sized(1920, 640), value_parser = value_parser!(u32).range(1..=32768))]
    width: u32,
    /// The height in pixels
    #[arg(long, default_value_t = rig::sized(1080, 360), value_parser = value_parser!(u32).range(1..=32768))]
    height: u32,
    /// The real part of the centre
    #[arg(long, default_value_t = -0.743643887037151)]
    re: f64,
    /// The imaginary part of the centre
    #[arg(long, default_value_t = 0.131825904205330)]
    im: f64,
    /// The magnification; 1 shows the whole set
    #[arg(long, default_value_t = 1e10)]
    zoom: f64,
    /// After this many iterations a point counts as inside
    #[arg(long, default_value_t = 20_000, value_parser = value_parser!(u32).range(1..))]
    iterations: u32,
    /// Stop after this long, such as 2s, and write what there is
    #[arg(long)]
    timeout: Option<humantime::Duration>,
    /// Leave the GPU to others this often, such as every 5ms
    #[arg(long)]
    slice: Option<humantime::Duration>,
}

impl Args {
    /// The top left pixel's point, and the distance between pixels.
    fn view(&self) -> Result<([i64; 2], i64)> {
        let Self {
            width,
            height,
            re,
            im,
            zoom,
            ..
        } = *self;
        ensure!(
            re.abs() <= 2.0 && im.abs() <= 2.0,
            "--re and --im must be from -2 to 2"
        );
        let fixed = |x: f64| (x * ONE as f64) as i64;
        let span = 4.0 / f64::from(width.max(height));
        let (step, deepest) = (fixed(span / zoom), span * ONE as f64);
        ensure!(
            zoom >= 1.0 && step > 0,
            "at this size, --zoom must be from 1 to about {deepest:.0e}"
        );
        let half = |pixels| i64::from(pixels / 2) * step;
        Ok(([fixed(re) - half(width), fixed(im) + half(height)], step))
    }
}

fn main() -> Result<()> {
    let args = Args::parse();
    let Args {
        width,
        height,
        iterations,
        ..
    } = args;
    let (corner, step) = args.view()?;
    let path = match args.output {
        Some(path) => path,
        None => std::env::current_exe()?.with_file_name("mandelbrot.png"),
    };
    let cannot_write = || format!("cannot write {}", path.display());
    // A bad path should show before the work, and an earlier picture should last until after it.
    File::options()
        .append(true)
        .create(true)
        .open(&path)
        .with_context(cannot_write)?;

    let gpu = Gpu::first()?;
    let render = gpu.module.kernel("render")?;
    let grid = (width.div_ceil(TILE), height.div_ceil(TILE));
    let tiles = u64::from(grid.0 * grid.1);
    let pixels = DeviceBuffer::from_slice(&vec![0u32; (width * height) as usize])?;
    let blocks = Blocks::new(&render, grid)?;
    let mut job = Job::<()>::new(&gpu.stream)?.cancel_on_ctrl_c()?;
    if let Some(timeout) = args.timeout {
        job = job.timeout(timeout.into());
    }
    println!("Rendering {tiles} tiles; Ctrl-C keeps those that are done");

    let progress = job.progress();
    let work = || {
        let out = pixels.as_device_ptr();
        // SAFETY: the picture has that size and outlives the job, and each block is a tile.
        unsafe {
            match args.slice {
                Some(slice) => launch_in_slices!(slice.into(), job,
                    render<<<grid, (TILE, TILE), 0>>>(out, width, height, corner, step, iterations), &blocks),
                None => launch!(job,
                    render<<<grid, (TILE, TILE), 0>>>(out, width, height, corner, step, iterations), &blocks),
            }?;
        }
        job.wait_asleep()
    };
    if let Outcome::Cancelled(why) = with_progress(Some(tiles), "tiles", || progress.get(), work)? {
        println!("Stopped: {why}");
    }

    let (finished, times) = (blocks.report()?.finished, pixels.as_host_vec()?);
    let place = |pixel: usize| [pixel as u32 % width, pixel as u32 / width];
    let mut picture = Vec::with_capacity(3 * times.len());
    for (pixel, &time) in times.iter().enumerate() {
        let [x, y] = place(pixel);
        let is_done = finished.contains((y / TILE * grid.0 + x / TILE).into());
        ensure!(
            is_done == (time != 0),
            "the report is wrong about pixel {x}, {y}"
        );
        picture.extend(match time {
            0 => [[0x90; 3], [0xc0; 3]][(x / 8 + y / 8) as usize % 2],
            _ if time == iterations => [0; 3],
            _ => colour(time),
        });
    }
    write_png(File::create(&path)?, [width, height], &picture).with_context(cannot_write)?;
    println!(
        "Wrote {} of {tiles} tiles to {}",
        finished.len(),
        path.display()
    );

    ensure!(
        progress.get() == finished.len(),
        "the progress count is wrong"
    );
    let drawn = (0..times.len()).filter(|&pixel| times[pixel] != 0);
    for pixel in fastrand::Rng::with_seed(1).choose_multiple(drawn, 100) {
        let time = escape_time(corner, step, place(pixel), iterations);
        ensure!(times[pixel] == time, "pixel {:?} is wrong", place(pixel));
    }
    Ok(())
}

fn colour(time: u32) -> [u8; 3] {
    let phase = 6.0 * (time as f32).ln();
    [0.0, 0.6, 1.2].map(|shift: f32| (127.5 + 127.5 * (phase + shift).cos()) as u8)
}

fn write_png(file: File, [width, height]: [u32; 2], rgb: &[u8]) -> Result<()> {
    let mut encoder = png::Encoder::new(BufWriter::new(file), width, height);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(rgb)?;
    Ok(writer.finish()?)
}
