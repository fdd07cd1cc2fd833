//! Which blocks ran, as ranges.

use std::fmt;
use std::ops::Range;

use crate::Dim3;

/// `Display` shows this many ranges of each kind; `{:#}` shows all.
const SHOWN: usize = 8;

/// What became of each block of a grid. It prints as `finished: 0..40; cut: 40..42; did not run: 42..512`.
///
/// Blocks are numbered with x varying fastest, then y, then z.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlockReport {
    /// All their threads ran to the end.
    pub finished: BlockRanges,
    /// Some thread left early: it was cut, or called `finish!` or `fail!`.
    pub cut: BlockRanges,
    /// None of their threads ran any of the kernel's code.
    pub not_started: BlockRanges,
    grid: Dim3,
    /// How many blocks are in the report so far.
    end: u64,
}

pub(crate) enum Fate {
    Finished,
    Cut,
    NotStarted,
}

impl BlockReport {
    pub(crate) fn new(grid: Dim3) -> Self {
        let none = BlockRanges::default;
        Self {
            finished: none(),
            cut: none(),
            not_started: none(),
            grid,
            end: 0,
        }
    }

    /// Adds the next `count` blocks.
    pub(crate) fn extend(&mut self, fate: Fate, count: u64) {
        let BlockRanges(ranges) = match fate {
            Fate::Finished => &mut self.finished,
            Fate::Cut => &mut self.cut,
            Fate::NotStarted => &mut self.not_started,
        };
        let added = self.end..self.end + count;
        self.end = added.end;
        match ranges.last_mut() {
            Some(last) if last.end == added.start => last.end = added.end,
            _ => ranges.push(added),
        }
    }

    /// Whether every block has finished.
    pub fn is_complete(&self) -> bool {
        self.cut.is_empty() && self.not_started.is_empty()
    }

    /// The index in the grid of the block with this number.
    pub fn index_of(&self, block: u64) -> [u32; 3] {
        self.grid.index_of(block)
    }
}

impl fmt::Display for BlockReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = [
            ("finished", &self.finished),
            ("cut", &self.cut),
            ("did not run", &self.not_started),
        ];
        for (n, (kind, blocks)) in kinds
            .iter()
            .filter(|(_, blocks)| !blocks.is_empty())
            .enumerate()
        {
            write!(f, "{}{kind}: ", if n == 0 { "" } else { "; " })?;
            blocks.fmt(f)?;
        }
        Ok(())
    }
}

/// A set of block numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BlockRanges(Vec<Range<u64>>);

impl BlockRanges {
    /// The ranges, in rising order. None is empty, and no two touch.
    pub fn ranges(&self) -> &[Range<u64>] {
        &self.0
    }

    /// The blocks' numbers, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.0.iter().cloned().flatten()
    }

    /// How many blocks there are.
    pub fn len(&self) -> u64 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the block is among them.
    pub fn contains(&self, block: u64) -> bool {
        let at = self.0.partition_point(|range| range.end <= block);
        self.0.get(at).is_some_and(|range| range.contains(&block))
    }
}

impl fmt::Display for BlockRanges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("none");
        }
        let shown = if f.alternate() { self.0.len() } else { SHOWN };
        for (n, Range { start, end }) in self.0.iter().take(shown).enumerate() {
            write!(f, "{}{start}", if n == 0 { "" } else { ", " })?;
            if end - start > 1 {
                write!(f, "..{end}")?;
            }
        }
        match self.0.len().saturating_sub(shown) {
            0 => Ok(()),
            1 => write!(f, " and 1 more range ({} blocks in all)", self.len()),
            more => write!(f, " and {more} more ranges ({} blocks in all)", self.len()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One block for each letter: `f`inished, `c`ut or `n`ot started.
    fn report(fates: &str) -> BlockReport {
        let mut report = BlockReport::new((fates.len() as u32).into());
        for letter in fates.chars() {
            let fate = match letter {
                'f' => Fate::Finished,
                'c' => Fate::Cut,
                _ => Fate::NotStarted,
            };
            report.extend(fate, 1);
        }
        report
    }

    #[test]
    fn neighbours_print_as_one_range_and_empty_kinds_are_left_out() {
        let printed = "finished: 0..3, 4; cut: 3, 5..7; did not run: 7..10";
        assert_eq!(report("fffcfccnnn").to_string(), printed);
        assert_eq!(report("cnn").to_string(), "cut: 0; did not run: 1..3");
        assert_eq!(report("cnn").finished.to_string(), "none");
    }

    #[test]
    fn long_lists_are_shortened_unless_all_is_asked_for() {
        let cut = |ranges| report(&"cf".repeat(ranges)).cut;
        let shown = "0, 2, 4, 6, 8, 10, 12, 14";
        assert_eq!(cut(8).to_string(), shown);
        assert_eq!(
            cut(9).to_string(),
            format!("{shown} and 1 more range (9 blocks in all)")
        );
        assert_eq!(
            cut(11).to_string(),
            format!("{shown} and 3 more ranges (11 blocks in all)")
        );
        let all = format!("{:#}", report(&"cf".repeat(9)));
        assert!(all.ends_with(&format!("15, 17; cut: {shown}, 16")), "{all}");
    }

    #[test]
    fn ranges_contain_exactly_their_blocks() {
        let cut = report("fccfcnncc").cut;
        assert!(
            (0..12)
                .filter(|&block| cut.contains(block))
                .eq([1, 2, 4, 7, 8])
        );
        assert_eq!((cut.ranges(), cut.len()), (&[1..3, 4..5, 7..9][..], 5));
    }
}
