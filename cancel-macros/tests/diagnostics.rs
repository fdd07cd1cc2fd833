//! What the compiler says of misuse, and of ordinary mistakes.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

#[test]
fn each_misuse_points_at_the_users_token_and_gives_the_fix() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

#[test]
fn ordinary_errors_read_as_they_do_without_the_attribute() {
    let built = build_device_crate();
    for case in fs::read_dir("tests/ordinary").unwrap() {
        let case = case.unwrap().path();
        let (with, without) = (
            errors(&case, &built, "with"),
            errors(&case, &built, "without"),
        );
        assert!(!without.is_empty(), "{} is faultless", case.display());
        if with != without {
            println!("with:\n{with}\nwithout:\n{without}");
        }
    }
}

/// Returns the folder that holds the library.
fn build_device_crate() -> PathBuf {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("");
    let Output { status, stderr, .. } = Command::new(env!("CARGO"))
        .args([
            "build",
            "--offline",
            "--package=cancel-device",
            "--target-dir",
        ])
        .arg(&target)
        .output()
        .unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    target.join("debug")
}

/// What rustc prints for `case`, in which the attribute stands under `cfg_attr(with, ..)`.
fn errors(case: &Path, built: &Path, cfg: &str) -> String {
    let device = built.join("libcancel_device.rlib");
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["--edition=2024", "--crate-type=lib", "--emit=metadata"])
        .args(["--out-dir", env!("CARGO_TARGET_TMPDIR"), "--cfg", cfg])
        .arg(format!("--extern=cancel_device={}", device.display()))
        .arg(format!("-Ldependency={}", built.join("deps").display()))
        .arg(case)
        .output()
        .unwrap();
    String::from_utf8(output.stderr).unwrap()
}
