//! Compares a kernel with its finished form, unstopped and stopped.

use fastrand::Rng;

use super::accepted;
use super::evaluator::{Code, Ending, Host, PERIOD};

/// No thread runs more instructions than this between two looks at its bell.
const LONGEST_GAP: u64 = 16_384;

pub struct Trial {
    ptx: String,
    plain: Code,
    finished: Code,
    /// How many of its stopped runs were cut.
    pub cuts: usize,
}

impl Trial {
    pub fn new(ptx: String) -> Self {
        Self {
            plain: Code::new(&ptx),
            finished: Code::new(accepted(&ptx).ptx()),
            ptx,
            cuts: 0,
        }
    }

    /// Follows both as far as so many stores, and stops the finished one at so many of its gates.
    pub fn check(&mut self, arguments: [u64; 2], stores: usize, gates: usize, random: &mut Rng) {
        let strip = random.choice([1, 16, 64, 200]).unwrap();
        let (expected, ending) = self.plain.run(arguments, strip, Host::Nothing, stores);
        let run = |host| {
            let (trace, how) = self.finished.run(arguments, strip, host, stores);
            let is_whole = (how, &trace.stores) == (ending, &expected.stores);
            let is_prefix = how == Ending::Cut && expected.stores.starts_with(&trace.stores);
            let is_prompt = trace.longest_gap <= LONGEST_GAP
                && match host {
                    Host::Rings(_) => trace.clock <= trace.last_silence + LONGEST_GAP,
                    Host::OnlySignals(time) => {
                        trace.clock <= time + u64::from(PERIOD) + 2 * LONGEST_GAP
                    }
                    Host::Nothing | Host::RingsForAnother => how != Ending::Cut,
                };
            assert!(
                (is_whole || is_prefix) && is_prompt,
                "with {arguments:#x?}, strips of {strip} and {host:?}: {how:?} after {} stores, {} looks \
                 and {} cycles, for {ending:?} after {} stores\n{}",
                trace.stores.len(),
                trace.bell_reads,
                trace.clock,
                expected.stores.len(),
                self.ptx,
            );
            (trace, how)
        };
        let (unstopped, _) = run(Host::Nothing);
        run(Host::RingsForAnother);
        let mut stops = Vec::from_iter((0..unstopped.bell_reads).map(Host::Rings));
        stops.push(Host::OnlySignals(random.u64(..unstopped.clock)));
        random.shuffle(&mut stops);
        let stops = stops.into_iter().take(gates);
        self.cuts += stops.filter(|&host| run(host).1 == Ending::Cut).count();
    }
}
