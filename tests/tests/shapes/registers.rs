//! What the attribute adds in registers and local memory on sm_90 stays near `registers.txt`, which
//! is for rustc's own target. With `CANCEL_RECORD=1` the test writes that table anew.

use std::collections::BTreeMap;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::{Module, path_in};

const TABLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/shapes/registers.txt");
const HEADING: &str = "\
# On sm_90, plain and default. Refresh with `CANCEL_RECORD=1 cargo xtask shapes`.
# kernel            registers spill bytes stack bytes
";

/// What is counted, the words after its number in ptxas's report, and its slack.
const COUNTS: [(&str, &str, i32); 3] = [
    ("registers", " registers", 3),
    ("spill bytes", " bytes spill stores", 0),
    ("stack bytes", " bytes stack frame", 0),
];

/// For each kernel and each of [`COUNTS`], the plain kernel's and the default's.
type Table = BTreeMap<String, Vec<[i32; 2]>>;

fn measure(module: &Module) -> Result<Table> {
    let ptxas = path_in("CANCEL_PTXAS")?;
    let output = Command::new(&ptxas)
        .args(["--gpu-name=sm_90", "--verbose", "--output-file=/dev/null"])
        .arg(&module.path)
        .output()
        .with_context(|| format!("running {}", ptxas.display()))?;
    let report = String::from_utf8(output.stderr)?;
    ensure!(output.status.success(), "{report}");
    let count = |symbol: &str, words: &str| {
        let (_, rest) = report.split_once(&format!("Function properties for {symbol}\n"))?;
        rest.split_once(words)?.0.rsplit(' ').next()?.parse().ok()
    };
    let mut table = Table::new();
    for pair in module.pairs()? {
        let both = |(_, words, _): &(_, &str, _)| {
            Some([count(&pair.plain, words)?, count(&pair.default, words)?])
        };
        let row = COUNTS.iter().map(both).collect::<Option<_>>();
        let row = row.with_context(|| format!("ptxas is silent on `{}`", pair.name))?;
        table.insert(pair.name, row);
    }
    Ok(table)
}

fn print(table: &Table) -> String {
    let mut text = HEADING.to_owned();
    for (name, row) in table {
        let cells = row
            .iter()
            .map(|[plain, default]| format!(" {plain:>6} {default:>4}"));
        text += &format!("{name:<17}{}\n", String::from_iter(cells));
    }
    text
}

fn parse(text: &str) -> Result<Table> {
    let mut table = Table::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let mut words = line.split_whitespace();
        let name = words.next().unwrap_or_default();
        let numbers = words.map(str::parse).collect::<Result<Vec<i32>, _>>()?;
        ensure!(numbers.len() == 2 * COUNTS.len(), "bad row: `{line}`");
        table.insert(name.into(), numbers.as_chunks().0.into());
    }
    Ok(table)
}

#[test]
fn registers_and_spills_stay_within_the_table() -> Result<()> {
    let measured = measure(&Module::load()?)?;
    if env::var_os("CANCEL_RECORD").is_some_and(|value| value == "1") {
        fs::write(TABLE, print(&measured))?;
    }
    let recorded = parse(&fs::read_to_string(TABLE)?)?;
    let mut faults = Vec::new();
    if !measured.keys().eq(recorded.keys()) {
        faults.push("the table has other kernels than the benchmark".to_owned());
    }
    for (name, row) in &measured {
        let cells = row.iter().zip(recorded.get(name).into_iter().flatten());
        for ((now, then), (what, _, slack)) in cells.zip(COUNTS) {
            let [now, then] = [now, then].map(|[plain, default]| (default - plain).max(0));
            if now > then + slack {
                faults.push(format!(
                    "{name}: the attribute adds {now} {what}, up from {then}"
                ));
            }
        }
    }
    assert!(
        faults.is_empty(),
        "{}\n\n{}",
        faults.join("\n"),
        print(&measured)
    );
    Ok(())
}
