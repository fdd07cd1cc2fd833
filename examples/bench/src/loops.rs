//! Cost and stop time of each kernel under each method.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::cases::Case;
use crate::gpu::{Gpu, WORDS};
use crate::method::{Code, Grid, Method, Settings};
use crate::options::Options;
use crate::outputs;
use crate::results::{Results, Row};
use crate::timing::{Stops, WINDOW, calibrate, interleaved, micros, percent_over};

const ROUNDS: usize = 5;
const SHORT_US: f64 = 50.0;
/// Methods that poll on every iteration are timed on a run this many times shorter.
const SHRINK: u32 = 25;
/// The strips from which the hand-tuned one is chosen, and the stop time that it should keep.
const STRIPS: [u32; 10] = [4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048];
const TUNED_STOP_US: f64 = 20.0;

/// Builds the methods of one kernel.
struct Methods<'g> {
    gpu: &'g Gpu,
    kernel: &'g str,
    grid: Grid,
}

impl<'g> Methods<'g> {
    fn function(&self, suffix: &str) -> Result<cust::function::Function<'g>> {
        Ok(self
            .gpu
            .module
            .get_function(format!("{}_{suffix}", self.kernel))?)
    }

    fn method(&self, name: &str, code: Code<'g>) -> Method<'g> {
        Method {
            name: name.into(),
            code,
            gpu: self.gpu,
            grid: self.grid,
        }
    }

    fn plain(&self) -> Result<Method<'g>> {
        Ok(self.method("plain", Code::Plain(self.function("plain")?)))
    }

    fn ours(&self, name: &str, interval: Option<Duration>) -> Result<Method<'g>> {
        self.with_settings(
            name,
            name,
            Settings {
                interval,
                doorbell: true,
            },
        )
    }

    fn with_settings(&self, name: &str, suffix: &str, settings: Settings) -> Result<Method<'g>> {
        let kernel = self
            .gpu
            .module
            .kernel(&format!("{}_{suffix}", self.kernel))?;
        Ok(self.method(name, Code::Ours(kernel, settings)))
    }

    fn every_iteration(&self) -> Result<[Method<'g>; 2]> {
        let copied = |name, suffix| {
            self.function(suffix)
                .map(|function| self.method(name, Code::Copied(function)))
        };
        Ok([
            copied("volatile", "volatile")?,
            copied("block-vote", "vote")?,
        ])
    }

    /// The cheapest strip of those that stop in time, or else the shortest.
    fn hand_tuned(&self, n: u32) -> Result<Method<'g>> {
        let mut best: Option<(f64, Method)> = None;
        for strip in STRIPS {
            let method = self.method("hand-tuned", Code::Strips(self.function("strips")?, strip));
            if best.is_some() && method.stops(n, 40, WINDOW)?.p50 * 1.25 > TUNED_STOP_US {
                continue;
            }
            let time = method.time(n.div_ceil(10))?;
            if best.as_ref().is_none_or(|(least, _)| time < *least) {
                best = Some((time, method));
            }
        }
        Ok(best.expect("the first strip always counts").1)
    }

    /// A grid that fills the chip with the plain kernel, one block on each SM, and one block alone.
    fn on_each_grid(gpu: &'g Gpu, case: &Case) -> Result<[(String, Self); 3]> {
        let with = |blocks, threads| Self {
            gpu,
            kernel: case.name,
            grid: Grid {
                blocks,
                threads,
                clears_tiles: case.clears_tiles,
            },
        };
        let resident = with(1, case.threads).plain()?.footprint()?[2] * gpu.multiprocessors;
        ensure!(
            resident > 0,
            "the plain kernel does not fit a block of {}",
            case.threads
        );
        Ok([
            (case.name.into(), with(resident, case.threads)),
            (
                format!("{}-low", case.name),
                with(gpu.multiprocessors, case.few_threads),
            ),
            (format!("{}-one", case.name), with(1, case.few_threads)),
        ])
    }
}

/// A row for each method. The first is the plain kernel, which the others' cost is over.
fn rows(
    kernel: &str,
    methods: &[Method],
    [timed, stopped]: [u32; 2],
    cancels: u32,
    window: Range<u64>,
) -> Result<Vec<Row>> {
    let times = interleaved(methods, ROUNDS, |method| method.time(timed))?;
    let row = |(method, &time): (&Method, &f64)| {
        let is_plain = matches!(method.code, Code::Plain(_));
        let stops = (!is_plain)
            .then(|| method.stops(stopped, cancels, window.clone()))
            .transpose()?;
        let [registers, local_bytes, blocks_per_sm] = method.footprint()?;
        Ok(Row {
            kernel: kernel.into(),
            method: method.name.clone(),
            cost_pct: percent_over(time, times[0]),
            stop_p50_us: stops.map(|stops| stops.p50),
            stop_p99_us: stops.map(|stops| stops.p99),
            registers,
            local_bytes,
            blocks_per_sm,
            iteration_us: (is_plain && timed > 0).then(|| time / f64::from(timed)),
            ..Row::default()
        })
    };
    methods.iter().zip(&times).map(row).collect()
}

/// Runs each method once with the profiler on.
fn profile(methods: &[Method], n: u32) -> Result<()> {
    // SAFETY: they take no arguments.
    unsafe { cudarc::driver::sys::cuProfilerStart() }.result()?;
    methods.iter().try_for_each(|method| method.run(n))?;
    // SAFETY: as above.
    Ok(unsafe { cudarc::driver::sys::cuProfilerStop() }.result()?)
}

pub fn measure(gpu: &Gpu, case: &Case, options: &Options, results: &mut Results) -> Result<()> {
    for (kernel, build) in Methods::on_each_grid(gpu, case)? {
        let mut methods = vec![build.plain()?, build.ours("default", options.interval())?];
        let long = calibrate(f64::from(options.run_ms) * 1000.0, |n| methods[0].time(n))?;
        if options.profile {
            profile(&methods, long)?;
            continue;
        }
        let short = calibrate(SHORT_US, |n| methods[0].time(n))?;
        if !case.floats {
            outputs::compare(case, &methods[0], &methods[1], short * 4)
                .with_context(|| kernel.clone())?;
        }
        let mut slow = Vec::new();
        if !options.no_baselines {
            methods.push(build.ours("block", options.interval())?);
            let settings = Settings {
                interval: options.interval(),
                doorbell: false,
            };
            methods.push(build.with_settings("no-doorbell", "default", settings)?);
            if case.baselines {
                methods.push(build.hand_tuned(long)?);
                slow.push(build.plain()?);
                slow.extend(build.every_iteration()?);
            }
        }
        let shorts = interleaved(&methods, 101, |method| method.time(short))?;
        let fast = rows(&kernel, &methods, [long, long], options.cancels, WINDOW)?;
        for (row, time) in fast.into_iter().zip(&shorts) {
            let added_us = (row.method != "plain").then_some(time - shorts[0]);
            results.row(Row {
                added_us,
                held_out: case.held_out,
                ..row
            });
        }
        let slow = rows(
            &kernel,
            &slow,
            [long.div_ceil(SHRINK), long],
            options.cancels,
            WINDOW,
        )?;
        slow.into_iter().skip(1).for_each(|row| results.row(row));
    }
    Ok(())
}

/// What the poll interval trades where the doorbell does not ring.
pub fn curve(gpu: &Gpu, options: &Options, results: &mut Results) -> Result<()> {
    for (kernel, build) in Methods::on_each_grid(gpu, &crate::cases::ALL[0])?
        .into_iter()
        .take(2)
    {
        let mut methods = vec![build.plain()?];
        for us in [2, 4, 8, 16, 32, 64, 128, 256] {
            let settings = Settings {
                interval: Some(Duration::from_micros(us)),
                doorbell: false,
            };
            methods.push(build.with_settings(&format!("interval-{us}us"), "default", settings)?);
        }
        let long = calibrate(f64::from(options.run_ms) * 1000.0, |n| methods[0].time(n))?;
        let rows = rows(&kernel, &methods, [long, long], options.cancels, WINDOW)?;
        rows.into_iter().skip(1).for_each(|row| results.row(row));
    }
    Ok(())
}

pub fn wide(gpu: &Gpu, options: &Options, results: &mut Results) -> Result<()> {
    let grid = Grid {
        blocks: (WORDS / 256) as u32,
        threads: 256,
        clears_tiles: false,
    };
    let build = Methods {
        gpu,
        kernel: "wide",
        grid,
    };
    let mut methods = vec![build.plain()?, build.ours("default", options.interval())?];
    if !options.no_baselines {
        methods.extend([
            build.ours("block", options.interval())?,
            build.ours("report", options.interval())?,
        ]);
        methods.extend(build.every_iteration()?);
        // With no loop there is no strip to tune: the flag is read once, at the entry.
        methods.push(build.method("hand-tuned", Code::Strips(build.function("volatile")?, 1)));
    }
    if options.profile {
        return profile(&methods[..2], 0);
    }
    // Early cancels, so that nearly the whole grid is left to drain.
    let rows = rows("wide", &methods, [0, 0], options.cancels, 15..40)?;
    let drain = rows[1].stop_p50_us.unwrap_or_default();
    rows.into_iter().for_each(|row| results.row(row));

    let (empty, stream) = (gpu.module.get_function("empty_plain")?, &gpu.stream);
    let floor = Stops::over(11, |_| {
        let start = Instant::now();
        // SAFETY: it does nothing.
        unsafe { cust::launch!(empty<<<grid.blocks, grid.threads, 0, stream>>>())? };
        stream.synchronize()?;
        Ok(micros(start))
    })?;
    results.figure(
        "draining the wide grid, over an empty kernel of that grid",
        drain / floor.p50,
        "x",
    );
    Ok(())
}
