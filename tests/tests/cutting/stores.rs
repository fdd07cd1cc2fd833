//! The stores that are there after a cut, whatever the optimiser would like.

use anyhow::Result;
use cancel_tests::kernels::cutting::stores::BUSY;

use crate::assert_after_cuts;

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn store_before_a_loop_is_there_though_one_after_it_would_replace_it() -> Result<()> {
    ["flag_through_pointer", "flag_through_reference"]
        .iter()
        .try_for_each(|name| assert_after_cuts(name, u32::MAX, |cells| cells[0] == BUSY))
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn region_that_does_not_poll_leaves_all_its_stores_or_none() -> Result<()> {
    ["region_through_pointers", "region_through_references"]
        .iter()
        .try_for_each(|name| assert_after_cuts(name, 5000, |cells| cells[0] == cells[1]))
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn loop_under_every_keeps_the_stores_of_each_iteration() -> Result<()> {
    ["every_through_pointers", "every_through_reference"]
        .iter()
        .try_for_each(|name| assert_after_cuts(name, 0, |cells| cells[0] == cells[1]))
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn volatile_stores_keep_their_order() -> Result<()> {
    assert_after_cuts("volatile_stores", 5000, |cells| {
        cells[0].wrapping_sub(cells[1]) <= 1
    })
}
