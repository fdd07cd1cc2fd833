//! Seeded random loop nests. The programs are random, and so are the branches that they take.

use fastrand::Rng;

const NESTS: u64 = 24;
const DEPTH: usize = 3;

/// A file of constructs.
pub fn source() -> String {
    let nests = (0..NESTS).map(|seed| {
        let mut writer = Writer {
            rng: Rng::with_seed(seed),
            loops: Vec::new(),
            names: 0,
        };
        let nest = writer.looped();
        format!(
            "#[cancellable]\n#[kernel]\n\
             #[allow(unused_labels, unused_variables, unused_macros)]\n\
             pub fn seed_{seed}(t: &Trace) {{\n\
             macro_rules! jump {{ ($($jump:tt)*) => {{ $($jump)* }} }}\n\
             let _whole = Guard(t, 0);\n\
             while t.len() < N {{\n{nest}}}\n}}\n"
        )
    });
    "use cancel_language_tests::prelude::*;\n".to_owned() + &nests.collect::<String>()
}

struct Writer {
    rng: Rng,
    /// The numbers in the labels of the enclosing loops.
    loops: Vec<u32>,
    names: u32,
}

impl Writer {
    fn number(&mut self) -> u32 {
        self.names += 1;
        self.names
    }

    fn looped(&mut self) -> String {
        let id = self.number();
        // Inner loops are short, so that a trace is too.
        let count = self.rng.u32(1..=[40, 7, 3][self.loops.len()]);
        let step = self.rng.u32(1..4);
        self.loops.push(id);
        let statements: String = (0..self.rng.u32(1..4)).map(|_| self.statement()).collect();
        self.loops.pop();
        let (i, n) = (format!("i{id}"), format!("n{id}"));
        let body = format!("t.write({i});\n{statements}");
        let over = |iter: String| format!("'l{id}: for {i} in {iter} {{\n{body}}}");
        let counted = |head: String, test: String| {
            format!("let mut {i} = 0;\n'l{id}: {head} {{\n{i} += {step};\n{test}\n{body}}}")
        };
        let looped = match self.rng.u32(0..10) {
            0 => over(format!("0..{count}")),
            1 => over(format!("0..{n}")),
            2 => over(format!("(0..={n}).rev().step_by({step})")),
            3 => over(format!("(0..{n}).map(|i| t.pass(i))")),
            4 => over(format!("(0..{n}).filter(|&i| t.pass(i) % 3 != 1)")),
            5 | 6 => counted(format!("while {i} < {n}"), String::new()),
            7 => counted(
                format!("while !t.is_lucky(50) && {i} < {count} && !t.is_lucky(50)"),
                String::new(),
            ),
            8 => format!(
                "let mut items = 0..{n};\n\
                 'l{id}: while let Some({i}) = t.pass(items.next()) {{\n{body}}}"
            ),
            _ => counted("loop".into(), format!("if {i} > {n} {{ break; }}")),
        };
        format!("let {n} = {count}u32;\n{looped}\n")
    }

    fn statement(&mut self) -> String {
        let id = self.number();
        let label = self.loops[self.rng.usize(..self.loops.len())];
        let jump = match self.rng.u32(0..4) {
            0 => "break".into(),
            1 => "continue".into(),
            2 => format!("break 'l{label}"),
            _ => format!("continue 'l{label}"),
        };
        let may_nest = self.loops.len() < DEPTH;
        match self.rng.u32(0..10) {
            0..=2 if may_nest => self.looped(),
            3 if may_nest => format!("if t.is_lucky(2) {{\n{}}}\n", self.looped()),
            4 | 5 => format!("if t.is_lucky(12) {{ {jump}; }}\n"),
            6 => format!("if t.is_lucky(12) {{ jump!({jump}); }}\n"),
            7 => format!("t.pass({id});\n"),
            _ => format!("let _guard = Guard(t, {id});\n"),
        }
    }
}
