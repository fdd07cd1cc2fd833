//! The `cancel-ptx` command.

#![cfg(feature = "command")]

use std::fs;
use std::process::Command;

const MODULE: &str = r#".version 8.0
.target sm_90
.address_size 64
.visible .entry spin() {
    .reg .b32 %now;
    .loc 1 7 1
again:
    mov.u32 %now, %clock;
    bra again;
}
.visible .entry clustered() {
    barrier.cluster.arrive;
    barrier.cluster.wait;
}
.file 1 "spin.cu"
"#;

/// Whether it succeeded, all that it printed, and what it wrote to `out.ptx`.
fn run(input: impl AsRef<[u8]>, args: &str) -> (bool, String, Option<String>) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in.ptx"), &input).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_cancel-ptx"));
    let output = command
        .current_dir(&folder)
        .args(args.split(' '))
        .output()
        .unwrap();
    assert_eq!(
        fs::read(folder.path().join("in.ptx")).unwrap(),
        input.as_ref()
    );
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (
        output.status.success(),
        printed,
        fs::read_to_string(folder.path().join("out.ptx")).ok(),
    )
}

#[test]
fn it_tells_what_was_done_and_writes_the_finished_module() {
    let (succeeded, printed, written) = run(MODULE, "in.ptx -k spin -o out.ptx");
    let expected = "kernel `spin` polls while it runs\n  loop in `spin` at spin.cu:7: gated";
    assert!(succeeded && printed.starts_with(expected), "{printed}");
    let finished = cancel_ptx::finish(&written.unwrap()).unwrap();
    assert!(finished.kernels()["spin"].is_ok() && finished.plain_kernels().contains("clustered"));
}

#[test]
fn refused_kernel_fails_it_and_nothing_is_written() {
    let (succeeded, printed, written) = run(MODULE, "in.ptx --all -o out.ptx");
    assert!(!succeeded && written.is_none() && printed.contains("stop = between_launches"));
    assert!(run(MODULE, "in.ptx --all --stop between_launches").0);
}

#[test]
fn file_reads_the_same_however_it_was_saved() {
    let wide = format!("\u{feff}{MODULE}");
    for input in [
        MODULE.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{MODULE}\0").into_bytes(),
        [b"// caf\xe9\n", MODULE.as_bytes()].concat(),
        wide.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        assert_eq!(run(input, "in.ptx -k spin"), run(MODULE, "in.ptx -k spin"));
    }
}

#[test]
fn misuse_is_named() {
    for (input, args, words) in [
        (
            MODULE,
            "in.ptx",
            "pass --all, or --kernel with one of: clustered, spin",
        ),
        (MODULE, "in.ptx -k spun", "no plain kernel `spun`"),
        (MODULE, "missing.ptx", "cannot read missing.ptx"),
        (
            MODULE,
            "in.ptx -k spin -o ./in.ptx",
            "would replace the input",
        ),
        (
            MODULE,
            "in.ptx -k spin --arch sm_90 --ptxas ./none",
            "cannot run ./none",
        ),
        ("", "in.ptx", "line 1 of the PTX"),
    ] {
        let (succeeded, printed, _) = run(input, args);
        assert!(!succeeded && printed.contains(words), "{args}: {printed}");
    }
}
