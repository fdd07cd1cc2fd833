//! Turns each snippet into the documentation of a module that is named after its page and line.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

fn main() -> io::Result<()> {
    let (readme, manual) = ("../../README.md", "../../docs");
    println!("cargo::rerun-if-changed={readme}");
    println!("cargo::rerun-if-changed={manual}");
    let mut modules = modules_of(Path::new(readme))?;
    for entry in fs::read_dir(manual)? {
        let path = entry?.path();
        if path.extension().is_some_and(|kind| kind == "md") {
            modules += &modules_of(&path)?;
        }
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    // Snippets embed it, as programs do with what cuda_builder wrote.
    fs::write(out.join("kernels.ptx"), "")?;
    fs::write(out.join("snippets.rs"), modules)
}

fn modules_of(page: &Path) -> io::Result<String> {
    let text = fs::read_to_string(page)?;
    let stem = page.file_stem().unwrap_or_default().to_string_lossy();
    let stem = stem.to_lowercase().replace('-', "_");
    let mut modules = String::new();
    let mut events = Parser::new(&text).into_offset_iter();
    while let Some((event, place)) = events.next() {
        let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) = event else {
            continue;
        };
        let lines = events.by_ref().map_while(|(event, _)| match event {
            Event::Text(line) => Some(line.into_string()),
            _ => None,
        });
        let code: String = lines.collect();
        let line = text[..place.start].matches('\n').count() + 1;
        let name = format!("{stem}_line_{line}");
        modules += &match &*language {
            "rust" => module(&name, &code),
            "diff" => {
                module(&format!("{name}_before"), &without(&code, '+'))
                    + &module(&format!("{name}_after"), &without(&code, '-'))
            }
            "json" | "sh" | "text" | "toml" => continue,
            other => panic!(
                "{}:{line}: a block marked `{other}` would go unchecked: mark it `rust` or `text`",
                page.display()
            ),
        };
    }
    Ok(modules)
}

/// The side of a diff that lacks the lines with this sign.
fn without(diff: &str, sign: char) -> String {
    let kept = diff.lines().filter(|line| !line.starts_with(sign));
    kept.flat_map(|line| [line.get(1..).unwrap_or_default(), "\n"])
        .collect()
}

fn module(name: &str, code: &str) -> String {
    let needs_gpu = code.contains("cust::") || code.contains("cudarc::");
    // cuda_builder builds only on the toolchain that Rust-CUDA names.
    let mode = if code.contains("cuda_builder::") || needs_gpu && !cfg!(feature = "gpu") {
        ",ignore"
    } else if needs_gpu || !code.contains("fn main") {
        ",no_run"
    } else {
        ""
    };
    // In one program, the snippets' kernels would clash by name.
    let doctest = format!("```standalone_crate{mode}\n{code}```");
    format!("#[doc = {doctest:?}]\nmod {name} {{}}\n")
}
