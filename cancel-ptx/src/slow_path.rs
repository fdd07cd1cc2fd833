//! cancel-device's slow path, as PTX, and the code that calls it.

use std::mem::offset_of;
use std::sync::LazyLock;

use cancel_device::control::{DeviceWords, Launch, Pace};

use crate::ir::{Builder, Instruction, Operand, Reg, Routine, Variable, emit};
use crate::parse::{Module, template};

pub const TEXT: &str = include_str!("slow_path.ptx");

const RELAY: &str = "__cancel_relay";

/// The kernel's hidden parameter.
pub const LAUNCH: &str = "__cancel_launch";
/// The name of a kernel's variable in shared memory starts like this.
pub const BLOCK_WORDS: &str = "__cancel_block_words_";
/// The shared variable that the polls of the `block` option name, and its size.
pub const POLLED_AT: (&str, u64) = ("__cancel_polled_at", 4);
/// The module's table of bells.
pub const BELLS: &str = "__cancel_bells";

impl Routine {
    /// The function that the polls with an answer call.
    pub fn relay_text() -> &'static str {
        library(RELAY)
    }

    /// Its definition under this symbol, as a function that is private to its module.
    pub fn text(self, symbol: &str) -> String {
        library(&self.symbol()).replace(&self.symbol(), symbol)
    }

    /// The fields that it takes after those which all take.
    fn fields(self) -> &'static [Field] {
        match self {
            Self::BlockStarts => &[
                Field(offset_of!(Launch, options), "u32"),
                Field::SAMPLE_MASK,
                Field::SAMPLE_VALUE,
                Field(offset_of!(Launch, step_ticket), "u32"),
                Field(offset_of!(Launch, step_count), "u32"),
                Field(offset_of!(Launch, slice_ns), "u32"),
                Field(offset_of!(Launch, resumes), "u32"),
                Field::TRUSTED_UNTIL,
            ],
            Self::SweepPoll => &[Field(offset_of!(Launch, stopper), "u32")],
            Self::EnterWarp => &[Field::TRUSTED_UNTIL],
            _ => &[],
        }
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
    const LEDGER: Self = Self(offset_of!(Launch, ledger), "u64");
    pub const EPOCH: Self = Self(offset_of!(Launch, epoch), "u32");
    pub const TRUSTED_UNTIL: Self = Self(offset_of!(Launch, trusted_until), "u32");
    pub const BELL: Self = Self(offset_of!(Launch, bell), "u32");
    const BLOCK_SIZE: Self = Self(offset_of!(Launch, block_size), "u32");
    pub const PERIOD: Self = Self(offset_of!(Launch, pace.period), "u32");
    pub const FIRST_DELAY: Self = Self(offset_of!(Launch, pace.first_delay), "u32");
    pub const SAMPLE_MASK: Self = Self(offset_of!(Launch, pace.sample.mask), "u32");
    pub const SAMPLE_VALUE: Self = Self(offset_of!(Launch, pace.sample.value), "u32");
    const STRIP: Self = Self(offset_of!(Launch, pace.strip), "u16");
    const SHORT_STRIP: Self = Self(offset_of!(Launch, pace.short_strip), "u16");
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

    /// The work in a strip, in units of [`Pace::STRIP_UNIT`]. A load through the job's address takes
    /// as long as a strip might, so only the kernel itself heeds the launch's.
    pub fn strip_length(&mut self, is_short: bool) -> Operand {
        match (self.function.header.is_kernel, is_short) {
            (true, true) => self.launch_field(Field::SHORT_STRIP).into(),
            (true, false) => self.launch_field(Field::STRIP).into(),
            (false, true) => Operand::Int((1024 / Pace::STRIP_UNIT).into()),
            (false, false) => Operand::Int((8192 / Pace::STRIP_UNIT).into()),
        }
    }

    /// Leaves if a thread of the block may have been cut. The fence puts the load after whatever was
    /// released by that thread's exit.
    pub fn leave_after_cut(&mut self) {
        let [device, epoch] = [Field::DEVICE, Field::EPOCH].map(|it| self.launch_field(it));
        let [stopped, is_cut] = self.fresh([32, 1]);
        self.extend(cut_test_code([device, epoch, stopped, is_cut]));
        self.exit_if(is_cut, |builder| builder.call(Routine::Leave, &[]));
    }

    /// The number of threads in a block.
    pub fn block_size(&mut self) -> Reg {
        if self.function.header.is_kernel {
            return self.launch_field(Field::BLOCK_SIZE);
        }
        let [size, side] = self.fresh([32; 2]);
        self.extend(block_size_code(size, side));
        size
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

    fn prepare_to_leave(&mut self) {
        // The block's shared memory must outlive such a copy.
        if self.function.circumstances.copies_asynchronously {
            emit!(self, "cp.async.wait_all;");
        }
    }

    /// Calls [`Routine::PollByAddress`].
    pub fn poll_by_address(&mut self, is_due: &[Operand]) {
        self.prepare_to_leave();
        self.keeping_carry(|builder| {
            let (job, symbol) = (builder.job(), Routine::PollByAddress.symbol());
            let values = [
                &[job.into(), Reg::BLOCK.into()],
                is_due,
                &[builder.yields()],
            ]
            .concat();
            let params = Operand::List(values.iter().map(|it| builder.argument(it)).collect());
            let result = builder.call_param(64);
            emit!(
                builder,
                "call ({result}), {symbol}, {params}; ld.param.b64 {job}, [{result}];"
            );
        });
    }

    /// Calls a routine that has no result, and may leave.
    pub fn call(&mut self, routine: Routine, arguments: &[Operand]) {
        self.prepare_to_leave();
        self.with_arguments(routine, arguments, |builder, params| {
            emit!(builder, "call {}, {params};", routine.symbol())
        });
    }

    /// Calls any other routine, which sets `answer` to 1 or 0.
    pub fn ask(&mut self, routine: Routine, arguments: &[Operand], answer: Reg) {
        self.with_arguments(routine, arguments, |builder, params| {
            let (result, symbol) = (builder.call_param(32), routine.symbol());
            emit!(
                builder,
                "call ({result}), {symbol}, {params}; ld.param.b32 {answer}, [{result}];"
            );
        });
    }

    /// Lets `call` write a call with the list of all its arguments.
    fn with_arguments(
        &mut self,
        routine: Routine,
        own: &[Operand],
        call: impl FnOnce(&mut Self, Operand),
    ) {
        self.keeping_carry(|builder| {
            let mut fields = Vec::from(
                [Field::DEVICE, Field::HOST, Field::EPOCH].map(|it| builder.launch_field(it)),
            );
            fields.extend([Reg::BLOCK, builder.launch_field(Field::LEDGER)]);
            fields.extend(routine.fields().iter().map(|&it| builder.launch_field(it)));
            let all = (fields.into_iter().map(Operand::Reg))
                .chain(own.iter().cloned())
                .chain(routine.polls().then_some(builder.yields()));
            let params = all.map(|value| builder.argument(&value)).collect();
            call(builder, Operand::List(params));
        });
    }

    /// The last argument of a routine that polls.
    fn yields(&self) -> Operand {
        Operand::Int(self.function.circumstances.has_verdict.into())
    }

    /// A call does not keep the carry flag.
    fn keeping_carry(&mut self, call: impl FnOnce(&mut Self)) {
        let [carry] = self.fresh([32]);
        if self.function.reads_carry {
            emit!(self, "addc.u32 {carry}, 0, 0;");
        }
        call(self);
        if self.function.reads_carry {
            emit!(self, "add.cc.u32 {carry}, {carry}, -1;");
        }
    }
}

fn block_size_code(size: Reg, side: Reg) -> Vec<Instruction> {
    template(&format!(
        "mov.u32 {size}, %ntid.x;
         mov.u32 {side}, %ntid.y; mul.lo.u32 {size}, {size}, {side};
         mov.u32 {side}, %ntid.z; mul.lo.u32 {size}, {size}, {side};"
    ))
}

fn cut_test_code([device, epoch, stopped, is_cut]: [Reg; 4]) -> Vec<Instruction> {
    template(&format!(
        "fence.acq_rel.cta;
         ld.relaxed.cta.global.u32 {stopped}, [{device}+{}];
         setp.eq.u32 {is_cut}, {stopped}, {epoch};",
        offset_of!(DeviceWords, stopped)
    ))
}

fn is_same(code: &[Instruction], expected: &[Instruction]) -> bool {
    let parts = |it: &Instruction| (it.guard, it.opcode.clone(), it.operands.clone());
    code.iter().map(parts).eq(expected.iter().map(parts))
}

/// If the instruction reads this field of the hidden parameter, the register that it sets.
fn field_in(instruction: &Instruction, Field(offset, _): Field) -> Option<Reg> {
    let (base, at) = instruction.address()?.as_address()?;
    let is_launch = *base == Reg::JOB.into() || base.as_name() == Some(LAUNCH);
    instruction
        .writes()
        .next()
        .filter(|_| is_launch && at == offset as i64)
}

/// If the code is what [`Builder::block_size`] writes, the register that it sets.
pub fn block_size_in(code: &[Instruction]) -> Option<Reg> {
    let written = |at: usize| code.get(at)?.writes().next();
    match code {
        [only] => field_in(only, Field::BLOCK_SIZE),
        _ => written(0).filter(|&size| {
            written(1).is_some_and(|side| is_same(code, &block_size_code(size, side)))
        }),
    }
}

/// If the code is the test of [`Builder::leave_after_cut`], the predicate that it sets.
pub fn cut_test_in(code: &[Instruction]) -> Option<Reg> {
    let [device, epoch, test @ ..] = code else {
        return None;
    };
    let written = |at: usize| test.get(at)?.writes().next();
    let registers = [
        field_in(device, Field::DEVICE)?,
        field_in(epoch, Field::EPOCH)?,
        written(1)?,
        written(2)?,
    ];
    is_same(test, &cut_test_code(registers)).then_some(registers[3])
}
