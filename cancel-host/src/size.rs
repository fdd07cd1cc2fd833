//! The size of a launch.

use crate::{Error, Result};

/// The size of a grid or a block. Made from a `u32`, a pair or a triple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dim3(pub [u32; 3]);

impl Dim3 {
    /// How many blocks or threads that is.
    pub(crate) fn count(self) -> u64 {
        self.0
            .iter()
            .fold(1, |count: u64, &n| count.saturating_mul(n.into()))
    }

    /// Checks the limits that every CUDA GPU has for a grid.
    pub(crate) fn check_grid(self) -> Result<()> {
        let Self(grid) = self;
        let problem = if self.count() == 0 {
            "is empty: skip the launch when there is no work"
        } else if grid[0] > i32::MAX as u32 || grid[1].max(grid[2]) > 65535 {
            "is too large: the limit is [2147483647, 65535, 65535]"
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("the grid {grid:?} {problem}")))
    }

    /// The same, for a block.
    pub(crate) fn check_block(self) -> Result<()> {
        let Self(block) = self;
        if (1..=1024).contains(&self.count()) && block[2] <= 64 {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the block {block:?} must have 1 to 1024 threads, at most 64 of them along z"
        )))
    }

    /// The index of the block or thread with this number.
    pub(crate) fn index_of(self, number: u64) -> [u32; 3] {
        let [width, height, _] = self.0.map(u64::from);
        [
            number % width,
            number / width % height,
            number / width / height,
        ]
        .map(|n| n as u32)
    }
}

impl From<u32> for Dim3 {
    fn from(x: u32) -> Self {
        Self([x, 1, 1])
    }
}

impl From<(u32, u32)> for Dim3 {
    fn from((x, y): (u32, u32)) -> Self {
        Self([x, y, 1])
    }
}

impl From<(u32, u32, u32)> for Dim3 {
    fn from(xyz: (u32, u32, u32)) -> Self {
        Self(xyz.into())
    }
}

/// What stands between `<<<` and `>>>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchSize {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared: u32,
}

impl LaunchSize {
    pub fn check(&self) -> Result<()> {
        self.grid.check_grid().and(self.block.check_block())
    }
}
