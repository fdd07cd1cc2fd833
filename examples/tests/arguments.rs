//! The examples with arguments, on the CPU executor. `cargo xtask test` runs each with none.

#![cfg(not(feature = "gpu"))]

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;
use tempfile::tempdir;

macro_rules! example {
    ($name:literal $(, $arg:expr)*) => {
        Command::new(env!(concat!("CARGO_BIN_EXE_", $name)))$(.arg($arg))*
    };
}

/// What it prints. It must succeed, and show no progress bar on a pipe.
fn answer(example: &mut Command) -> Result<String> {
    let output = example.output()?;
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
    Ok(String::from_utf8(output.stdout)?)
}

fn assert_refused(example: &mut Command, why: &str) -> Result<()> {
    let output = example.output()?;
    let error = String::from_utf8(output.stderr)?;
    assert!(
        matches!(output.status.code(), Some(1 | 2)),
        "{example:?}: {error}"
    );
    assert!(error.contains(why), "{error:?} does not say {why:?}");
    Ok(())
}

/// Presses Ctrl-C once the example mentions it. Returns whether it succeeded, and what it then printed.
#[cfg(unix)]
fn interrupt(example: &mut Command) -> Result<(bool, String)> {
    let mut child = example
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let mut output = BufReader::new(child.stdout.take().expect("it is piped"));
    let mut printed = String::new();
    while !printed.contains("Ctrl-C") && output.read_line(&mut printed)? > 0 {}
    Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status()?;
    output.read_to_string(&mut printed)?;
    Ok((child.wait()?.success(), printed))
}

fn pixels(png: &Path) -> Result<Vec<u8>> {
    let mut reader = png::Decoder::new(BufReader::new(File::open(png)?)).read_info()?;
    let mut pixels = vec![0; reader.output_buffer_size().expect("it is small")];
    reader.next_frame(&mut pixels)?;
    Ok(pixels)
}

#[test]
fn search_gives_the_first_match_in_a_file() -> Result<()> {
    let folder = tempdir()?;
    let file = folder.path().join("text");
    let utf16 = "\u{feff}été\r\nthé thé"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    for (text, needle, place) in [
        (b"a".repeat(5000), "aa", "at line 1, column 1"),
        ("one\ntwo".into(), "two", "at line 2, column 1"),
        ("one\rtwo\r\nthree".into(), "ee", "at line 3, column 4"),
        ("\u{feff}été thé".into(), "thé", "at line 1, column 5"),
        (utf16.collect(), "hé", "at line 2, column 2"),
        ("one".into(), "one more", "not there"),
        (Vec::new(), "one", "not there"),
    ] {
        fs::write(&file, text)?;
        let printed = answer(example!("search", &file, needle))?;
        assert!(
            printed.ends_with(&format!("{needle:?} is {place}\n")),
            "{printed}"
        );
    }
    Ok(())
}

#[test]
fn bad_arguments_are_refused_with_their_cause() -> Result<()> {
    let folder = tempdir()?;
    let (latin1, nowhere) = (folder.path().join("text"), folder.path().join("no/such"));
    fs::write(&latin1, b"th\xe9")?;
    assert_refused(example!("search", &latin1), "<NEEDLE>")?;
    assert_refused(example!("search", &latin1, ""), "a value is required")?;
    assert_refused(example!("search", &latin1, "th"), "convert it to UTF-8")?;
    assert_refused(example!("search", &nowhere, "th"), "cannot read")?;
    assert_refused(example!("timeout", "5"), "unit")?;
    assert_refused(example!("wide", "1"), "not in 2..")?;
    assert_refused(example!("matmul", "0"), "not in 1..")?;
    assert_refused(example!("vanity", "0xff"), "digits 0-9 and a-f")?;
    assert_refused(example!("vanity", "f", "x".repeat(39)), "shorten it to 38")?;
    assert_refused(example!("solver", "--tolerance=nan"), "above zero")?;
    assert_refused(example!("solver", "--iterations=3"), "raise --iterations")?;
    assert_refused(example!("render", "--zoom=1e30"), "--zoom must be")?;
    assert_refused(example!("render", "--re=3"), "from -2 to 2")?;
    assert_refused(example!("render", "--output", &nowhere), "cannot write")?;
    assert_refused(
        example!("render", "--output", &latin1, "--slice=0s"),
        "above zero",
    )
}

#[test]
fn smallest_and_largest_inputs_get_their_answers() -> Result<()> {
    for (example, expected) in [
        (example!("wide", "2"), "2 is prime"),
        (example!("wide", "4"), "4 = 2 * 2"),
        (example!("wide", "4489"), "4489 = 67 * 67"),
        (example!("wide", "1000003"), "1000003 is prime"),
        (example!("matmul", "1"), "0 wrong"),
        (example!("timeout", "0s"), "time ran out"),
        (example!("solver", "--side=1"), "Converged in 2 of"),
        (example!("vanity", "00A", "é".repeat(19)), ") = 00a"),
    ] {
        let printed = answer(example)?;
        assert!(printed.contains(expected), "{printed}");
    }
    Ok(())
}

#[test]
fn render_in_slices_draws_the_same_picture() -> Result<()> {
    let folder = tempdir()?;
    let png = folder.path().join("out.png");
    let draw = |more: &[&str]| {
        answer(
            example!(
                "render",
                "--width=70",
                "--height=50",
                "--zoom=1",
                "-o",
                &png
            )
            .args(more),
        )?;
        pixels(&png)
    };
    assert!(draw(&[])? == draw(&["--slice=1ns"])?);
    Ok(())
}

#[test]
#[cfg(unix)]
fn stopped_render_marks_its_unfinished_tiles() -> Result<()> {
    let folder = tempdir()?;
    let png = folder.path().join("out.png");
    let render = |more: &[&str]| {
        let mut render = Command::new(env!("CARGO_BIN_EXE_render"));
        render.args([
            "--width=1000",
            "--height=1000",
            "--zoom=100",
            "--re=0",
            "--im=0",
        ]);
        render.args(more).arg("-o").arg(&png);
        render
    };
    let last_pixel_is_grey = || anyhow::Ok(pixels(&png)?.ends_with(&[0x90; 3]));
    assert!(answer(&mut render(&["--timeout=50ms"]))?.contains("time ran out"));
    assert!(last_pixel_is_grey()?);
    fs::remove_file(&png)?;
    let (succeeded, printed) = interrupt(&mut render(&["--slice=5ms"]))?;
    assert!(
        succeeded && printed.contains("Ctrl-C was pressed"),
        "{printed}"
    );
    assert!(last_pixel_is_grey()?);
    Ok(())
}

#[test]
#[cfg(unix)]
fn ctrl_c_stops_vanity_on_every_device() -> Result<()> {
    let (succeeded, printed) = interrupt(example!("vanity", "0123456789abcdef"))?;
    assert_eq!(
        (succeeded, printed.matches("Ctrl-C was pressed").count()),
        (false, 2)
    );
    Ok(())
}
