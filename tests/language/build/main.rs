//! Writes each file of constructs again, without the attribute and with each option, and a test for
//! each construct. The copies are plain text, so lints see them as they see a user's code.

mod nests;

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const KERNEL: &str = "#[cancellable]\n#[kernel]";
/// What follows the name of a construct.
const PARAMETERS: &str = "(t: &Trace)";

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets this"));
    // Two packages share this script.
    let constructs = Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .map(|package| package.join("tests/language/constructs"))
        .find(|constructs| constructs.exists())
        .expect("the constructs are in the outer package");
    println!("cargo::rerun-if-changed={}", constructs.display());
    for file in fs::read_dir(constructs)? {
        let file = file?;
        let source = fs::read_to_string(file.path())?;
        fs::write(out.join(file.file_name()), variants(&source))?;
    }
    let nests = nests::source();
    fs::write(out.join("nests.rs"), variants(&nests) + &nests)
}

fn variants(source: &str) -> String {
    let lines = source.lines().filter(|line| !line.starts_with("variants!"));
    let source = lines.collect::<Vec<_>>().join("\n");
    let plain = source
        .replace("#[cancellable]", "")
        .replace("#[cancellable(handle = self.cancel)]", "")
        .replace("#[no_poll]", "")
        .replace("handle!()", "Cancel::NEVER");
    let every = |n| {
        // The attribute on a closure follows other tokens, and takes no options.
        let lines = source.lines().map(|line| match line.trim() {
            "#[cancellable]" => format!("#[cancellable(every = {n})]\n"),
            _ => format!("{line}\n"),
        });
        lines.collect::<String>()
    };
    let block = source.replace(KERNEL, "#[cancellable(block)]\n#[kernel]");
    let tests = source.lines().filter_map(|line| {
        let name = line.split_once(PARAMETERS)?.0.split_once("fn ")?.1;
        Some(format!(
            "#[test] fn {name}() {{
                cancel_language_tests::check(module_path!(), {name:?}, super::plain::{name});
            }}"
        ))
    });
    format!(
        "#[allow(warnings, clippy::all)] mod plain {{\n{}\n}}
        mod every_1 {{\n{}\n}}
        mod every_3 {{\n{}\n}}
        mod block {{\n{block}\n}}
        mod unchanged_and_stoppable {{\n{}\n}}\n",
        plain.replace("#[kernel]", ""),
        every(1),
        every(3),
        tests.collect::<String>(),
    )
}
