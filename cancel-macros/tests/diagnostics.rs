//! What the compiler says of misuse, and of ordinary mistakes.

use std::path::Path;
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::{env, fs};

use cargo_metadata::Message;

#[rustversion::attr(before(1.100), ignore = "the snapshots have the words of Rust 1.100")]
#[test]
fn each_misuse_points_at_the_users_token_and_gives_the_fix() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

#[test]
fn ordinary_errors_read_as_they_do_without_the_attribute() {
    for case in fs::read_dir("tests/ordinary").unwrap() {
        let case = case.unwrap().path();
        let [with, without] = ["with", "without"].map(|cfg| errors(&case, cfg));
        let both = format!("with:\n{with}\nwithout:\n{without}");
        assert!(!without.is_empty(), "{} is faultless", case.display());
        assert_eq!(headlines(&with), headlines(&without), "{both}");
        assert!(
            !with.contains("__cancel") && !with.contains("__rt"),
            "{both}"
        );
    }
}

/// rustc finds these only as it generates code, and quotes the standard library if it has it.
#[test]
fn constants_that_are_out_of_range_give_the_fix() {
    for (case, fix, cause) in [
        ("every_zero.rs", "give a number from 1 up", "every = ZERO"),
        (
            "large_result.rs",
            "write a larger answer to a buffer",
            "[u8; 4097]",
        ),
    ] {
        let errors = errors(&Path::new("tests/late").join(case), "with");
        assert!(errors.contains(fix) && errors.contains(cause), "{errors}");
    }
}

/// Each message and its place.
fn headlines(errors: &str) -> Vec<String> {
    let lines = errors.lines().zip(errors.lines().skip(1));
    lines
        .filter(|(line, _)| line.starts_with("error") || line.starts_with("warning"))
        .map(|(message, place)| message.to_owned() + place.trim())
        .collect()
}

/// Returns the arguments with which rustc finds it.
fn build_device_crate() -> Vec<String> {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("");
    let Output {
        status,
        stdout,
        stderr,
    } = Command::new(env!("CARGO"))
        .args([
            "build",
            "--offline",
            "--message-format=json",
            "--package=cancel-device",
            "--target-dir",
        ])
        .arg(&target)
        .output()
        .unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    let mut args = Vec::new();
    for message in Message::parse_stream(&stdout[..]) {
        let Message::CompilerArtifact(artifact) = message.unwrap() else {
            continue;
        };
        for file in artifact.filenames {
            args.push(format!("-Ldependency={}", file.parent().unwrap()));
            if artifact.target.name == "cancel_device" {
                args.push(format!("--extern=cancel_device={file}"));
            }
        }
    }
    args
}

/// What rustc prints for `case`, in which the attribute stands under `cfg_attr(with, ..)`.
fn errors(case: &Path, cfg: &str) -> String {
    static DEVICE_CRATE: LazyLock<Vec<String>> = LazyLock::new(build_device_crate);
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["--edition=2024", "--crate-type=lib", "--emit=obj"])
        .args(["--out-dir", env!("CARGO_TARGET_TMPDIR"), "--cfg", cfg])
        .args(&*DEVICE_CRATE)
        .arg(case)
        .output()
        .unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(!errors.contains("can't find crate"), "{errors}");
    errors
}
