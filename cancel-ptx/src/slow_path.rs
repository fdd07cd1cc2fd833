//! cancel-device's slow path, as PTX, and the code that calls it.

use std::mem::offset_of;
use std::sync::LazyLock;

use cancel_device::control::Launch;

use crate::ir::{Builder, Instruction, Operand, PREFIX, Reg, Variable, emit};
use crate::parse::Module;

pub const TEXT: &str = include_str!("slow_path.ptx");

const RELAY: &str = "__cancel_relay";

/// The kernel's hidden parameter.
pub const LAUNCH: &str = "__cancel_launch";
/// The module's table of bells, in constant memory.
pub const BELLS: &str = "__cancel_bells";

/// A function of the slow path. `slow-path/src/lib.rs` says what each does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Routine {
    Skip,
    BlockStarts,
    Leave,
    Poll,
    PollForBlock,
    AfterShortBarrier,
    AfterShortUnalignedBarrier,
    AfterShortBallot,
    CountedBarrier,
}

const NAMES: [(Routine, &str); 9] = [
    (Routine::Skip, "skip"),
    (Routine::BlockStarts, "block_starts"),
    (Routine::Leave, "leave"),
    (Routine::Poll, "poll"),
    (Routine::PollForBlock, "poll_for_block"),
    (Routine::AfterShortBarrier, "after_short_barrier"),
    (
        Routine::AfterShortUnalignedBarrier,
        "after_short_unaligned_barrier",
    ),
    (Routine::AfterShortBallot, "after_short_ballot"),
    (Routine::CountedBarrier, "counted_barrier"),
];

impl Routine {
    pub fn named(symbol: &str) -> Option<Self> {
        let name = symbol.strip_prefix(PREFIX)?;
        NAMES
            .iter()
            .find(|(_, known)| *known == name)
            .map(|&(routine, _)| routine)
    }

    pub fn symbol(self) -> String {
        format!("{PREFIX}{}", NAMES[self as usize].1)
    }

    /// The function that the entries and the polls call.
    pub fn relay_text() -> &'static str {
        library(RELAY)
    }

    /// Its definition, as a function that is private to its module.
    pub fn text(self) -> &'static str {
        library(&self.symbol())
    }

    pub fn polls(self) -> bool {
        matches!(self, Self::Poll | Self::PollForBlock)
    }

    /// Whether it asks if a thread of the block was cut.
    pub fn looks_for_cuts(self) -> bool {
        self >= Self::AfterShortBarrier
    }
}

fn library(symbol: &str) -> &'static str {
    static ALL: LazyLock<Vec<(String, &str)>> = LazyLock::new(|| Module::parse_library(TEXT));
    let found = ALL.iter().find(|(known, _)| known == symbol);
    let (_, text) = found.expect("the slow path has every routine");
    text.trim_start_matches(".visible ")
}

/// A field of [`Launch`]: its offset and its type.
#[derive(Clone, Copy)]
pub struct Field(pub usize, &'static str);

impl Field {
    pub const DEVICE: Self = Self(offset_of!(Launch, device), "u64");
    pub const HOST: Self = Self(offset_of!(Launch, host), "u64");
    pub const EPOCH: Self = Self(offset_of!(Launch, epoch), "u32");
    pub const BELL: Self = Self(offset_of!(Launch, bell), "u32");
    pub const BLOCK_SIZE: Self = Self(offset_of!(Launch, block_size), "u32");
    pub const PERIOD: Self = Self(offset_of!(Launch, pace.period), "u32");
    pub const FIRST_DELAY: Self = Self(offset_of!(Launch, pace.first_delay), "u32");
    pub const SAMPLE_MASK: Self = Self(offset_of!(Launch, pace.sample.mask), "u32");
    pub const SAMPLE_VALUE: Self = Self(offset_of!(Launch, pace.sample.value), "u32");
    pub const STRIP: Self = Self(offset_of!(Launch, pace.strip), "u16");
    pub const SHORT_STRIP: Self = Self(offset_of!(Launch, pace.short_strip), "u16");
}

impl Builder<'_> {
    /// Reads a field of the hidden parameter into a new register of at least 32 bits.
    pub fn launch_field(&mut self, Field(offset, ty): Field) -> Reg {
        let [value] = self.fresh([if ty == "u64" { 64 } else { 32 }]);
        match self.function.header.is_kernel {
            true => emit!(self, "ld.param.{ty} {value}, [{LAUNCH}+{offset}];"),
            false => emit!(self, "ld.{ty} {value}, [{}+{offset}];", Reg::JOB),
        }
        value
    }

    /// The hidden parameter's generic address. A kernel works it out where it is needed, so that it
    /// holds no registers in between.
    pub fn job(&mut self) -> Reg {
        let job = Reg::JOB;
        if self.function.header.is_kernel {
            emit!(
                self,
                "mov.u64 {job}, {LAUNCH}; cvta.param.u64 {job}, {job};"
            );
        }
        job
    }

    /// Declares a parameter for the next call, and sets it.
    pub fn argument(&mut self, value: &Operand) -> Operand {
        let bits = value
            .as_reg()
            .map_or(32, |reg| self.function.registers.bits(reg));
        let param = self.call_param(bits);
        emit!(self, "st.param.b{bits} [{param}], {value};");
        param
    }

    fn call_param(&mut self, bits: u32) -> Operand {
        let (name, bytes) = (self.function.fresh_name(), u64::from(bits / 8));
        self.function
            .declare(Variable::param(name.clone(), bytes, bytes));
        Operand::Name(name)
    }

    /// Calls [`Routine::Skip`] or [`Routine::Leave`], neither of which returns.
    pub fn leave_by(&mut self, routine: Routine) {
        let job = self.job();
        let params = self.arguments(&[job, Reg::BLOCK], &[]);
        emit!(self, "call {}, {params};", routine.symbol());
    }

    /// Calls any other routine, which sets `answer` to 1 or 0.
    pub fn ask(&mut self, routine: Routine, arguments: &[Operand], answer: Reg) {
        let [carry] = self.fresh([32]);
        if self.function.reads_carry {
            emit!(self, "addc.u32 {carry}, 0, 0;");
        }
        let first = match routine {
            Routine::BlockStarts => vec![self.job(), Reg::BLOCK],
            _ => [
                &[Field::DEVICE, Field::HOST, Field::EPOCH].map(|it| self.launch_field(it))[..],
                &[Reg::BLOCK],
            ]
            .concat(),
        };
        let params = self.arguments(&first, arguments);
        let (result, symbol) = (self.call_param(32), routine.symbol());
        emit!(
            self,
            "call ({result}), {symbol}, {params}; ld.param.b32 {answer}, [{result}];"
        );
        if self.function.reads_carry {
            emit!(self, "add.cc.u32 {carry}, {carry}, -1;");
        }
    }

    /// As [`Self::ask`], and leaves if the answer is yes.
    pub fn ask_and_leave(&mut self, routine: Routine, arguments: &[Operand]) {
        let [answer, must_leave] = self.fresh([32, 1]);
        self.ask(routine, arguments, answer);
        emit!(self, "setp.ne.u32 {must_leave}, {answer}, 0;");
        self.exit_if(must_leave, |builder| builder.leave_by(Routine::Leave));
    }

    fn arguments(&mut self, first: &[Reg], rest: &[Operand]) -> Operand {
        let all = first
            .iter()
            .map(|&reg| reg.into())
            .chain(rest.iter().cloned());
        Operand::List(all.map(|value| self.argument(&value)).collect())
    }
}

impl Field {
    pub fn is_read_by(self, instruction: &Instruction) -> bool {
        let address = instruction.address().and_then(Operand::as_address);
        let is_launch = |base: &Operand| *base == Reg::JOB.into() || base.as_name() == Some(LAUNCH);
        instruction.name() == "ld"
            && address.is_some_and(|(base, offset)| is_launch(base) && offset == self.0 as i64)
    }
}
