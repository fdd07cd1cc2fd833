//! What becomes of the PTX that a compiler wrote for this repository's kernels, with no GPU.
//!
//! It reads the PTX in the folder that `CANCEL_PTX_OVERRIDE` or else `CANCEL_PTX_DIR` names.

mod cuda_cpp;
mod ptxas;

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};
use cancel_host::{check_ptx, finish_ptx};

fn read(file: &str) -> Result<String> {
    let folder = env::var_os("CANCEL_PTX_OVERRIDE").or(env::var_os("CANCEL_PTX_DIR"));
    let folder = folder.context("run `cargo xtask test`, or set CANCEL_PTX_DIR")?;
    let path = Path::new(&folder).join(file);
    fs::read_to_string(&path).with_context(|| format!("reading {}", path.display()))
}

#[test]
fn a_slice_is_two_parameters_from_either_backend() -> Result<()> {
    let kernels = check_ptx(&read("examples.ptx")?)?.kernels;
    assert_eq!(kernels["add_scores"].clone()?.params, [8, 8]);
    Ok(())
}

#[test]
fn a_kernel_polls_exactly_if_it_has_long_code_that_is_not_exempt() -> Result<()> {
    let kernels = check_ptx(&read("tests.ptx")?)?.kernels;
    for name in [
        "ring",
        "helper_out_of_line",
        "in_plain_function",
        "in_iterator_chain",
        "in_recursion",
        "in_dyn_call",
        "in_sort",
        "saving_best",
    ] {
        assert!(kernels[name].clone()?.polls, "{name}");
    }
    for name in ["host_iterate", "host_deaf"] {
        assert!(!kernels[name].clone()?.polls, "{name}");
    }
    Ok(())
}

#[test]
fn comments_make_no_difference() -> Result<()> {
    let ptx = read("tests.ptx")?;
    let code = ptx
        .lines()
        .map(|line| line.split("//").next().unwrap_or(line));
    let hash =
        |ptx: &str| Ok::<_, anyhow::Error>(finish_ptx(ptx)?.lines().last().map(String::from));
    assert_eq!(hash(&Vec::from_iter(code).join("\n"))?, hash(&ptx)?);
    Ok(())
}

#[test]
fn the_examples_assemble_for_every_architecture() -> Result<()> {
    let finished = finish_ptx(&read("examples.ptx")?)?;
    let architectures = ptxas::architectures()?;
    assert!(architectures.contains(&ptxas::OLDEST_SM) && architectures.contains(&90));
    architectures
        .iter()
        .try_for_each(|&sm| ptxas::measure(&finished, sm).map(drop))
}

#[test]
fn the_other_kernels_assemble_for_the_oldest_architecture() -> Result<()> {
    ["tests.ptx", "bench.ptx"]
        .iter()
        .try_for_each(|file| ptxas::measure(&finish_ptx(&read(file)?)?, ptxas::OLDEST_SM).map(drop))
}
