//! Seeded random programs: nests of loops, with branches, barriers, calls and recursion.

use fastrand::Rng;

use super::trial::Trial;
use super::{DEFAULTS, module};

/// Writes the code of one function. `%r1` is a hash of all that it has done, `%r2` and `%r3` are the
/// kernel's `a` and `b`, and `%r4` is scratch.
struct Writer<'r> {
    random: &'r mut Rng,
    code: String,
    labels: u32,
    /// Around each loop that is open: where `continue` and `break` go.
    open: Vec<[String; 2]>,
    /// The functions that it may call are `f0` and so on, up to this.
    callees: u32,
}

const MIX: &str =
    "mad.lo.u32 %r1, %r1, 1664525, 12345; shr.u32 %r4, %r1, 13; xor.b32 %r1, %r1, %r4;";
const STORE: &str = "st.global.u32 [%rd1], %r1;";

/// Calls `target` with the hash, `a` and this for `b`. It gives the next hash.
fn call(target: &str, b: &str, prototype: &str) -> String {
    format!(
        "{{ .param .b32 x; .param .b32 y; .param .b32 z; .param .b32 back;
        st.param.b32 [x], %r1; st.param.b32 [y], %r2; st.param.b32 [z], {b};
        call (back), {target}, (x, y, z){prototype}; ld.param.b32 %r1, [back]; }}"
    )
}

impl Writer<'_> {
    fn line(&mut self, line: &str) {
        self.code.extend([line, "\n"]);
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    /// Jumps once in so many times, as the hash has it.
    fn jump_sometimes(&mut self, to: &str, times: &[u32]) {
        let mask = self.random.choice(times).unwrap() - 1;
        self.line(&format!(
            "{MIX} and.b32 %r4, %r1, {mask}; setp.eq.u32 %p1, %r4, 0; @%p1 bra {to};"
        ));
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.random.u32(1..4) {
            match self.random.u32(..if depth == 0 { 4 } else { 12 }) {
                0 => self.line(MIX),
                1 => self.leave_a_loop(),
                2 if self.callees > 0 => self.call(),
                3 if self.random.u8(..4) == 0 => self.line("bar.sync 0;"),
                4 => self.branch(depth - 1),
                5 => self.table(depth - 1),
                6.. => self.repeat(depth - 1),
                _ => self.line(STORE),
            }
        }
    }

    fn leave_a_loop(&mut self) {
        if let Some(to) = self.random.choice(self.open.concat()) {
            self.jump_sometimes(&to, &[2, 64, 1024]);
        }
    }

    fn call(&mut self) {
        let [first, second] = [(); 2].map(|()| format!("f{}", self.random.u32(..self.callees)));
        if self.random.bool() {
            return self.line(&call(&first, "%r3", ""));
        }
        let prototype = self.label();
        self.line(&format!(
            "mov.u64 %rd2, {first}; mov.u64 %rd3, {second}; setp.lt.s32 %p1, %r1, 0; selp.b64 %rd2, %rd2, %rd3, %p1;
            {prototype}: .callprototype (.param .b32 _) _ (.param .b32 _, .param .b32 _, .param .b32 _);"
        ));
        self.line(&call("%rd2", "%r3", &format!(", {prototype}")));
    }

    fn branch(&mut self, depth: u32) {
        let after = self.label();
        self.jump_sometimes(&after, &[2]);
        self.statements(depth);
        self.line(&format!("{after}:"));
    }

    fn table(&mut self, depth: u32) {
        let [table, first, second, after] = [(); 4].map(|()| self.label());
        self.line(&format!(
            "{table}: .branchtargets {first}, {second}, {after}; rem.u32 %r4, %r1, 3; brx.idx %r4, {table}; {first}:"
        ));
        self.statements(depth);
        self.line(&format!("{second}: {MIX} {after}:"));
    }

    fn repeat(&mut self, depth: u32) {
        let [head, middle, next, end] = [(); 4].map(|()| self.label());
        let [counter, bound] = [10, 11].map(|first| format!("%r{}", first + 2 * self.open.len()));
        let outer = format!("%r{}", 8 + 2 * self.open.len());
        let length = match self.random.u8(..6) {
            0 => format!(
                "mov.u32 {bound}, {};",
                self.random.choice([2, 5, 30, 500]).unwrap()
            ),
            1 | 2 => format!("mov.u32 {bound}, %r2;"),
            3 => format!("mov.u32 {bound}, %r3;"),
            4 if !self.open.is_empty() => format!("mov.u32 {bound}, {outer};"),
            _ => format!(
                "rem.u32 {bound}, %r1, {};",
                self.random.choice([4, 200]).unwrap()
            ),
        };
        let step = self.random.choice([1, 1, 2, 3]).unwrap();
        let (start, test) = match self.random.u8(..5) {
            0 | 1 => (
                "0",
                format!(
                    "add.u32 {counter}, {counter}, {step}; setp.lt.u32 %p1, {counter}, {bound};"
                ),
            ),
            2 => (
                &*bound,
                format!("add.s32 {counter}, {counter}, -{step}; setp.gt.s32 %p1, {counter}, 0;"),
            ),
            3 => (
                &*bound,
                format!("shr.u32 {counter}, {counter}, 1; setp.ne.u32 %p1, {counter}, 0;"),
            ),
            _ => (
                "0",
                format!(
                    "{MIX} add.u32 %r4, {bound}, 1; rem.u32 %r4, %r1, %r4; setp.ne.u32 %p1, %r4, 0;"
                ),
            ),
        };
        self.line(&format!("{length} mov.u32 {counter}, {start};"));
        if self.random.u8(..8) == 0 {
            // A second way in.
            self.jump_sometimes(&middle, &[2]);
        }
        self.line(&format!(
            "{head}: add.u32 %r1, %r1, {counter}; {STORE} {middle}:"
        ));
        self.open.push([next.clone(), end.clone()]);
        self.statements(depth);
        self.open.pop();
        self.line(&format!("{next}: {test} @%p1 bra {head}; {end}:"));
    }
}

fn code(random: &mut Rng, depth: u32, callees: u32) -> String {
    let mut writer = Writer {
        random,
        code: String::from("mov.u64 %rd1, 0;\n"),
        labels: 0,
        open: Vec::new(),
        callees,
    };
    writer.repeat(depth);
    writer.statements(depth);
    writer.code
}

/// It may call those before it, and itself twice with half of its `b`.
fn function(number: u32, random: &mut Rng) -> String {
    let again = call(&format!("f{number}"), "%r5", "");
    let recursion = match random.u8(..3) {
        0 => {
            format!("shr.u32 %r5, %r3, 1; setp.eq.u32 %p1, %r5, 0; @%p1 bra done; {again} {again}")
        }
        _ => String::new(),
    };
    let work = match random.bool() {
        true => code(random, 1, number),
        false => format!("mov.u64 %rd1, 0; {MIX} {STORE}"),
    };
    format!(
        ".func (.param .b32 hash) f{number}(.param .b32 seed, .param .b32 a, .param .b32 b) {{
        .reg .pred %p<2>; .reg .b32 %r<20>; .reg .b64 %rd<4>;
        ld.param.b32 %r1, [seed]; ld.param.b32 %r2, [a]; ld.param.b32 %r3, [b];
        {work} {recursion} done: st.param.b32 [hash], %r1; ret; }}\n"
    )
}

/// The same seed gives the same program.
pub fn program(seed: u64) -> String {
    let random = &mut Rng::with_seed(seed);
    let callees = random.choice([0, 0, 1, 2]).unwrap();
    let functions = String::from_iter((0..callees).map(|number| function(number, random)));
    let depth = random.u32(1..4);
    let start = format!("mov.u32 %r1, {seed}; ld.param.u32 %r2, [a]; ld.param.u32 %r3, [b];");
    module(
        &functions,
        DEFAULTS,
        &(start + &code(random, depth, callees)),
    )
}

#[test]
fn random_program_does_the_same_unstopped_and_a_prefix_of_it_stopped() {
    let (random, mut cuts) = (&mut Rng::with_seed(0), 0);
    for seed in 0..200 {
        let mut trial = Trial::new(program(seed));
        for _ in 0..3 {
            let arguments =
                [(); 2].map(|()| random.choice([0, 1, 3, 7, 40, 300, 1 << 20]).unwrap());
            trial.check(arguments, 1000, 4, random);
        }
        cuts += trial.cuts;
    }
    assert!(cuts > 1000, "only {cuts} runs were cut");
}

#[test]
fn stop_at_every_gate_of_a_run_leaves_a_prefix() {
    let (random, mut cuts) = (&mut Rng::with_seed(0), 0);
    for seed in 200..240 {
        let mut trial = Trial::new(program(seed));
        trial.check([100, 6], 600, usize::MAX, random);
        cuts += trial.cuts;
    }
    assert!(cuts > 200, "only {cuts} runs were cut");
}
