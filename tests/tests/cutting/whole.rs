//! Code that is never cut midway.

use anyhow::Result;
use cancel_tests::kernels::cutting::whole::{COPIED, LOCK};

use crate::{assert_after_cuts, cells_after_cuts};

/// Far longer than a strip.
const LONG: u32 = 5000;

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn no_poll_covers_callees_and_stored_handles() -> Result<()> {
    ["callee_under_no_poll", "stored_handle_under_no_poll"]
        .iter()
        .try_for_each(|name| assert_after_cuts(name, LONG, |cells| cells[0] == cells[1]))
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn helper_that_is_given_never_runs_whole() -> Result<()> {
    assert_after_cuts("helper_given_never", LONG, |cells| cells[0] == cells[1])
}

fn assert_lock_is_left_free(name: &str) -> Result<()> {
    for cells in cells_after_cuts(name, 3, LONG, &[0; 3])? {
        assert_eq!([cells[0], cells[LOCK]], [cells[1], 0]);
    }
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn closure_that_a_helper_calls_under_no_poll_runs_whole() -> Result<()> {
    assert_lock_is_left_free("closure_under_no_poll")
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn thread_is_not_cut_while_it_holds_a_spin_lock() -> Result<()> {
    assert_lock_is_left_free("spin_lock")
}

/// The control for the tests above: without protection, the same code is cut midway.
#[cfg(feature = "gpu")]
#[test]
#[ignore = "needs a GPU"]
fn same_code_without_protection_is_cut_midway() -> Result<()> {
    let all = cells_after_cuts("unprotected", 1, LONG, &[0; 3])?;
    assert!(all.iter().any(|cells| cells[0] != cells[1]));
    Ok(())
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a GPU")]
fn copy_of_fixed_size_is_never_torn() -> Result<()> {
    let values = [[0; COPIED], [1; COPIED], [2; COPIED]];
    for cells in cells_after_cuts("fixed_copy", 1, 0, values.as_flattened())? {
        assert_eq!(cells[..COPIED], [cells[0]; COPIED]);
    }
    Ok(())
}
