//! The GPU's clock, as far as the host knows it.
//!
//! A thread starts only if the job's signal was clear a moment ago. Reading it from the GPU takes over
//! a microsecond, so the host tells a launch when it looked itself. Too early a time costs only that read.

use std::time::{Duration, Instant};

use cancel_device::control::{LOOK_LASTS, TICK_BITS};
use parking_lot::Mutex;

/// The GPU's clock is taken to be slower than the host's by one part in this many. Quartz is ten times better.
const DRIFT: u128 = 1000;
/// After this, a reading gives way even to an earlier one: the clock may have been set.
const STALE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct GpuClock(Mutex<Option<Reading>>);

/// At this instant the GPU's clock had reached this tick.
#[derive(Clone, Copy)]
struct Reading {
    at: Instant,
    tick: u32,
}

impl Reading {
    fn tick_at(self, then: Instant) -> Option<u32> {
        let nanos = then.checked_duration_since(self.at)?.as_nanos();
        Some(
            self.tick
                .wrapping_add(((nanos - nanos / DRIFT) >> TICK_BITS) as u32),
        )
    }
}

impl GpuClock {
    /// No thread starts this long after a cancel: the time for which a read of the signal is trusted,
    /// and half as much again.
    pub const STOP_IS_CERTAIN: Duration =
        Duration::from_nanos(((LOOK_LASTS as u64 + 1) << TICK_BITS) * 3 / 2);

    /// A kernel has written this tick.
    pub fn note(&self, tick: u32, now: Instant) {
        let mut best = self.0.lock();
        let known = best
            .filter(|best| now - best.at < STALE)
            .and_then(|best| best.tick_at(now));
        if known.is_none_or(|known| tick.wrapping_sub(known).cast_signed() > 0) {
            *best = Some(Reading { at: now, tick });
        }
    }

    /// The tick until which a look that was no earlier than `looked` lets threads start.
    pub fn trusted_until(&self, looked: Instant) -> Option<u32> {
        Some(
            self.0
                .lock()
                .as_ref()?
                .tick_at(looked)?
                .wrapping_add(LOOK_LASTS),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trust_never_outlasts_a_look_however_late_the_ticks_are_read() {
        let mut random = fastrand::Rng::with_seed(6);
        let (clock, start) = (GpuClock::default(), Instant::now());
        // It wraps on the way, and is 100 parts in a million slow.
        let true_tick = |nanos: u64| {
            (u32::MAX - 5000).wrapping_add(((nanos - nanos / 10_000) >> TICK_BITS) as u32)
        };
        let (mut nanos, mut trusted) = (0, 0);
        for _ in 0..2000 {
            let written = nanos;
            nanos += random.u64(..1 << 19);
            clock.note(true_tick(written), start + Duration::from_nanos(nanos));
            nanos += random.u64(..1 << 20);
            let until = clock
                .trusted_until(start + Duration::from_nanos(nanos))
                .unwrap();
            let left = until.wrapping_sub(true_tick(nanos)).cast_signed();
            assert!(left <= LOOK_LASTS as i32, "{left} ticks");
            trusted += u32::from(left > 4);
        }
        assert!(
            trusted > 1900,
            "only {trusted} launches were spared the read"
        );
    }
}
