//! The PTX check on what a compiler wrote for the test kernels, with no GPU.
//!
//! It reads the PTX in the folder that `CANCEL_PTX_OVERRIDE` or else `CANCEL_PTX_DIR` names.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};
use cancel_host::{Accepted, Error, check_ptx};

fn read(file: &str) -> Result<String> {
    let folder = env::var_os("CANCEL_PTX_OVERRIDE").or(env::var_os("CANCEL_PTX_DIR"));
    let folder = folder.context("run `cargo xtask test`, or set CANCEL_PTX_DIR")?;
    let path = Path::new(&folder).join(file);
    fs::read_to_string(&path).with_context(|| format!("reading {}", path.display()))
}

fn kernels() -> Result<BTreeMap<String, cancel_host::Result<Accepted>>> {
    Ok(check_ptx(&read("tests.ptx")?)?.kernels)
}

/// The host passes a pointer and a length. The third parameter is the attribute's own.
#[test]
fn a_slice_is_two_parameters_from_either_backend() -> Result<()> {
    let ptx = read("examples.ptx")?;
    let entry = ".entry add_scores__cancellable(";
    let (_, rest) = ptx.split_once(entry).context("no kernel")?;
    let (parameters, _) = rest.split_once(')').context("no end")?;
    assert_eq!(parameters.matches(".param ").count(), 3, "{parameters}");
    Ok(())
}

#[test]
fn every_safe_kernel_is_accepted() -> Result<()> {
    let mut safe = kernels()?;
    safe.retain(|name, _| !name.ends_with("_refused"));
    let refusals = Vec::from_iter(safe.values().filter_map(|kernel| kernel.as_ref().err()));
    assert!(refusals.is_empty(), "{refusals:#?}");
    for name in ["ring", "block_sum", "helper_out_of_line", "assembly_mma"] {
        assert!(safe[name].clone()?.polls, "{name}");
    }
    Ok(())
}

#[test]
fn a_hidden_collective_is_refused_with_the_fix_that_its_accepted_twin_has() -> Result<()> {
    let kernels = kernels()?;
    for (kind, opcode, meet) in [
        ("barrier", "bar", "meet!(block)"),
        ("shuffle", "shfl.sync", "meet!(warp)"),
        ("mma", "mma.sync", "meet!(warp)"),
    ] {
        for place in [
            "hidden_*",
            "*_after_finish",
            "*_out_of_line",
            "*_by_pointer",
        ] {
            let name = place.replace('*', kind);
            assert!(kernels[&name].is_ok(), "{:?}", kernels[&name]);
            match &kernels[&format!("{name}_refused")] {
                Err(Error::HiddenCollective {
                    instruction, fix, ..
                }) => {
                    assert!(fix.contains(meet), "{name}: {fix}");
                    // A pointer may name any function with the same number of parameters.
                    assert!(
                        instruction.starts_with(opcode) || place == "*_by_pointer",
                        "{name}: {instruction}"
                    );
                }
                verdict => panic!("{name}_refused: {verdict:?}"),
            }
        }
    }
    Ok(())
}

#[test]
fn a_refusal_names_the_function_that_was_not_inlined() -> Result<()> {
    let refusal = kernels()?["barrier_out_of_line_refused"]
        .clone()
        .unwrap_err();
    assert!(
        refusal.to_string().contains("hidden::out_of_line"),
        "{refusal}"
    );
    Ok(())
}
