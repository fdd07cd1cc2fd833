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
pub struct Shape {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared: u32,
}

impl Shape {
    /// Checks the limits that every CUDA GPU has.
    pub fn check(&self) -> Result<()> {
        let Self {
            grid: Dim3(grid),
            block: Dim3(block),
            ..
        } = *self;
        let problem = if self.grid.count() == 0 {
            format!("the grid {grid:?} is empty: skip the launch when there is no work")
        } else if grid[0] > i32::MAX as u32 || grid[1].max(grid[2]) > 65535 {
            format!("the grid {grid:?} is too large: the limit is [2147483647, 65535, 65535]")
        } else if !(1..=1024).contains(&self.block.count()) || block[2] > 64 {
            format!("the block {block:?} must have 1 to 1024 threads, at most 64 of them along z")
        } else {
            return Ok(());
        };
        Err(Error::Invalid(problem))
    }
}
