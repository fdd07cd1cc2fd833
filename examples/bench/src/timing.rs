//! Clocks and statistics.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;

/// When cancels come, in microseconds after the launch.
pub const WINDOW: Range<u64> = 100..600;

pub fn micros(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e6
}

/// Spins for a random number of microseconds.
pub fn pause(random: &mut Rng, window: Range<u64>) {
    let end =
        Instant::now() + Duration::from_nanos(random.u64(window.start * 1000..window.end * 1000));
    while Instant::now() < end {}
}

/// The least sample that `share` of all are no greater than.
pub fn quantile(samples: &mut [f64], share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() as f64 * share).ceil() as usize).saturating_sub(1)]
}

/// The median of `sample` for each item, with the items taking turns.
pub fn interleaved<T>(
    items: &[T],
    rounds: usize,
    mut sample: impl FnMut(&T) -> Result<f64>,
) -> Result<Vec<f64>> {
    let mut samples = vec![Vec::new(); items.len()];
    for round in 0..rounds {
        // Each round starts with another, so that none always follows the same one.
        for at in (0..items.len()).map(|at| (at + round) % items.len()) {
            samples[at].push(sample(&items[at])?);
        }
    }
    Ok(samples
        .iter_mut()
        .map(|samples| quantile(samples, 0.5))
        .collect())
}

pub fn percent_over(time: f64, base: f64) -> f64 {
    (time / base - 1.0) * 100.0
}

/// The `n` for which `time` is about `target`.
pub fn calibrate(target: f64, mut time: impl FnMut(u32) -> Result<f64>) -> Result<u32> {
    let mut n = 2;
    for _ in 0..12 {
        let ratio = target / time(n)?;
        n = (f64::from(n) * ratio.min(32.0)).round().max(1.0) as u32;
        if (0.8..1.25).contains(&ratio) {
            break;
        }
    }
    Ok(n)
}

#[derive(Clone, Copy)]
pub struct Stops {
    pub p50: f64,
    pub p99: f64,
}

impl Stops {
    pub fn over(cancels: u32, mut stop: impl FnMut(&mut Rng) -> Result<f64>) -> Result<Self> {
        let mut random = Rng::with_seed(1);
        let mut samples = (0..cancels)
            .map(|_| stop(&mut random))
            .collect::<Result<Vec<_>>>()?;
        Ok(Self {
            p50: quantile(&mut samples, 0.5),
            p99: quantile(&mut samples, 0.99),
        })
    }
}
