//! An axis that is logarithmic far from zero and linear near it, so that any value has a place.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

/// The smallest tick above zero.
const UNIT: f64 = 1.0;
/// The room beyond the outermost values, as a share of the axis.
const MARGIN: f64 = 0.06;

#[derive(Clone)]
pub struct Scale(Range<f64>);

fn squeeze(value: f64) -> f64 {
    (value / UNIT).asinh()
}

impl Scale {
    pub fn around(values: impl Iterator<Item = f64> + Clone) -> Self {
        let low = values.clone().map(squeeze).fold(f64::INFINITY, f64::min);
        let high = values.map(squeeze).fold(f64::NEG_INFINITY, f64::max);
        // Ticks are less than 1 apart, so there are at least two.
        let margin = ((high - low) * MARGIN).max(1.0 - (high - low) / 2.0);
        Self((low - margin).sinh() * UNIT..(high + margin).sinh() * UNIT)
    }

    /// Zero, and 1, 2 and 5 times the powers of ten, with either sign.
    fn ticks(&self, most: usize) -> Vec<f64> {
        let within = |steps: &[f64]| {
            let powers = (0..12).map(|exponent| UNIT * 10f64.powi(exponent));
            let sizes = powers.flat_map(|power| steps.iter().map(move |step| step * power));
            let ticks = sizes.flat_map(|size| [-size, size]).chain([0.0]);
            Vec::from_iter(ticks.filter(|tick| self.0.contains(tick)))
        };
        let all = within(&[1.0, 2.0, 5.0]);
        if all.len() <= most {
            all
        } else {
            within(&[1.0])
        }
    }
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let [start, end, value] = [self.0.start, self.0.end, *value].map(squeeze);
        first + (f64::from(last - first) * (value - start) / (end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.ticks(hint.max_num_points())
    }

    fn range(&self) -> Range<f64> {
        self.0.clone()
    }
}

impl ValueFormatter<f64> for Scale {
    fn format(value: &f64) -> String {
        value.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn negative_zero_and_huge_values_keep_their_order_inside_the_axis() {
        let values = [-30.0, -0.5, 0.0, 0.5, 2.0, 40_000.0];
        let scale = Scale::around(values.into_iter());
        let pixels = values.map(|value| scale.map(&value, (0, 500)));
        assert!(pixels.is_sorted_by(|a, b| a < b), "{pixels:?}");
        assert!(pixels[0] > 0 && pixels[5] < 500, "{pixels:?}");
    }

    #[test]
    fn a_lone_value_has_ticks_on_both_sides() {
        for value in [-7.0, 0.0, 0.3, 20.0] {
            let ticks = Scale::around([value].into_iter()).ticks(16);
            assert!(ticks.iter().any(|&tick| tick < value), "{ticks:?}");
            assert!(ticks.iter().any(|&tick| tick > value), "{ticks:?}");
        }
    }
}
