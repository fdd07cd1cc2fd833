//! Runs one thread of a kernel, before or after it was finished. The slow path is not run: a call of
//! it does what its contract says.

use std::mem::offset_of;

use cancel_device::control::{Launch, Pace};
use rustc_hash::FxHashMap;

use super::KERNEL;
use super::arithmetic::{Type, compute};
use crate::ir::{BlockId, End, Function, Instruction, Operand, Routine, Text};
use crate::parse::Module;
use crate::slow_path::{BELLS, LAUNCH};

/// The clock cycles between a thread's polls. An instruction takes one.
pub const PERIOD: u32 = 8 * Pace::STEP;
/// The generic address of the hidden parameter.
const LAUNCH_ADDRESS: u64 = 1 << 60;
/// The functions' addresses start here.
const CODE_ADDRESS: u64 = 1 << 61;

/// What the host does.
#[derive(Clone, Copy, Debug)]
pub enum Host {
    Nothing,
    /// It rings the bell for another job that shares it, from the start.
    RingsForAnother,
    /// It cancels and rings, once the thread has read its bell so often.
    Rings(u64),
    /// It cancels at this time, and the doorbell fails.
    OnlySignals(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Returned,
    Cut,
    Trapped,
    /// It was still running when it had made as many stores as it was allowed.
    StillRunning,
}

#[derive(Default)]
pub struct Trace {
    /// Each store to global memory, with its address.
    pub stores: Vec<[u64; 2]>,
    pub bell_reads: u64,
    pub clock: u64,
    /// The longest time for which the bell was not read.
    pub longest_gap: u64,
    /// When it last found the bell silent.
    pub last_silence: u64,
    last_bell_read: u64,
}

pub struct Code(Vec<Function>);

impl Code {
    pub fn new(ptx: &str) -> Self {
        let module = Module::parse(ptx).unwrap();
        let is_own = |name: &str| Routine::named(name).is_none() && name != "__cancel_relay";
        let own = module
            .definitions
            .iter()
            .filter(|it| is_own(&it.header.name));
        Self(own.map(|it| module.function(it).unwrap()).collect())
    }

    fn number(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|it| *it.header.name == *name)
    }

    /// Runs the kernel with these values of `a` and `b`, in strips of so many units.
    pub fn run(
        &self,
        [a, b]: [u64; 2],
        strip: u16,
        host: Host,
        most_stores: usize,
    ) -> (Trace, Ending) {
        let mut launch = vec![0; size_of::<Launch>()];
        for (offset, bytes) in [
            (offset_of!(Launch, epoch), &1u32.to_le_bytes()[..]),
            (offset_of!(Launch, block_size), &1u32.to_le_bytes()),
            (offset_of!(Launch, pace.period), &PERIOD.to_le_bytes()),
            (offset_of!(Launch, pace.strip), &strip.to_le_bytes()),
            (offset_of!(Launch, pace.short_strip), &strip.to_le_bytes()),
        ] {
            write(&mut launch, offset, bytes);
        }
        let mut arguments = Vec::from([0, a, b].map(|it| it.to_le_bytes().to_vec()));
        arguments.push(launch.clone());
        let mut thread = Thread {
            code: self,
            launch,
            host,
            most_stores,
            trace: Trace::default(),
        };
        let ending = thread.call(self.number(KERNEL).unwrap(), arguments).err();
        thread.note_gap();
        (thread.trace, ending.unwrap_or(Ending::Returned))
    }
}

struct Thread<'c> {
    code: &'c Code,
    launch: Vec<u8>,
    host: Host,
    most_stores: usize,
    trace: Trace,
}

struct Frame<'c> {
    function: &'c Function,
    /// `None` until it is written.
    registers: Vec<Option<u64>>,
    params: FxHashMap<Text, Vec<u8>>,
}

fn write(memory: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    memory.resize(memory.len().max(offset + bytes.len()), 0);
    memory[offset..][..bytes.len()].copy_from_slice(bytes);
}

fn read(memory: &[u8], ty: Type) -> u64 {
    let bytes = memory[..ty.bits as usize / 8].iter().rev();
    ty.number(bytes.fold(0, |value, &byte| value << 8 | u64::from(byte))) as u64
}

impl Frame<'_> {
    fn set(&mut self, destination: &Operand, value: u64) {
        for reg in destination.registers() {
            let spare = 64 - self.function.registers.bits(reg);
            self.registers[reg.index()] = Some(value << spare >> spare);
        }
    }

    fn param(&mut self, name: &Operand) -> &mut Vec<u8> {
        self.params
            .entry(name.as_name().unwrap().into())
            .or_default()
    }
}

impl<'c> Thread<'c> {
    /// Gives the bytes of the function's result.
    fn call(&mut self, number: usize, arguments: Vec<Vec<u8>>) -> Result<Vec<u8>, Ending> {
        let function = &self.code.0[number];
        let names = function.header.params.iter().map(|it| it.name.clone());
        let mut frame = Frame {
            function,
            registers: vec![None; function.registers.len()],
            params: names.zip(arguments).collect(),
        };
        let mut block = BlockId::ENTRY;
        loop {
            for instruction in &function[block].code {
                self.execute(&mut frame, instruction)?;
            }
            block = match &function[block].end {
                &End::Jump(to) => to,
                &End::Branch {
                    predicate,
                    if_true,
                    if_false,
                } => match self.get(&frame, &predicate.into()) {
                    0 => if_false,
                    _ => if_true,
                },
                End::Table { index, targets } => targets[self.get(&frame, index) as usize],
                End::Exit => return Err(Ending::Returned),
                End::Trap => return Err(Ending::Trapped),
                End::Return => {
                    let result = function.header.returns.first();
                    return Ok(result
                        .and_then(|it| frame.params.remove(&it.name))
                        .unwrap_or_default());
                }
            };
        }
    }

    fn get(&self, frame: &Frame, operand: &Operand) -> u64 {
        match operand {
            Operand::Reg(reg) => {
                frame.registers[reg.index()].expect("it was written before it is read")
            }
            &Operand::Int(number) => number as u64,
            Operand::Name(name) => match &**name {
                "%clock" => self.trace.clock,
                LAUNCH => LAUNCH_ADDRESS,
                _ if name.starts_with("%n") => 1,
                _ if name.starts_with('%') || **name == *BELLS => 0,
                _ => CODE_ADDRESS + self.code.number(name).expect("it is a function") as u64,
            },
            _ => panic!("the evaluator has no operand like `{operand}`"),
        }
    }

    fn execute(&mut self, frame: &mut Frame<'c>, instruction: &Instruction) -> Result<(), Ending> {
        let is_skipped = |guard: crate::ir::Guard| {
            (self.get(frame, &guard.predicate.into()) == 0) != guard.is_negated
        };
        if instruction.is_pragma() || instruction.guard.is_some_and(is_skipped) {
            return Ok(());
        }
        self.trace.clock += 1;
        let operands = &instruction.operands;
        let value = match instruction.name() {
            "call" => return self.execute_call(frame, instruction),
            "st" => return self.store(frame, instruction),
            "ld" => self.load(frame, instruction),
            "@mark" => 0,
            // This thread is its whole block.
            "bar" | "barrier" if !instruction.has("red") => return Ok(()),
            "bar" | "barrier" | "vote" => {
                self.get(frame, &operands[1 + usize::from(instruction.has("red"))])
            }
            _ => {
                let mut sources = [0; 3];
                for (source, operand) in sources.iter_mut().zip(&operands[1..]) {
                    *source = self.get(frame, operand);
                }
                compute(instruction, &sources[..operands.len() - 1])
            }
        };
        frame.set(&operands[0], value);
        Ok(())
    }

    fn store(&mut self, frame: &mut Frame, instruction: &Instruction) -> Result<(), Ending> {
        let (base, offset) = instruction.address().unwrap().as_address().unwrap();
        let value = self.get(frame, &instruction.operands[1]);
        if instruction.has("param") {
            let bytes = Type::of(instruction, 0).bits as usize / 8;
            write(
                frame.param(base),
                offset as usize,
                &value.to_le_bytes()[..bytes],
            );
        } else if self.trace.stores.len() == self.most_stores {
            return Err(Ending::StillRunning);
        } else {
            let address = self.get(frame, base).wrapping_add_signed(offset);
            self.trace.stores.push([address, value]);
        }
        Ok(())
    }

    /// Global memory is all zero, which is what the words of a running job look like.
    fn load(&mut self, frame: &mut Frame, instruction: &Instruction) -> u64 {
        let (base, offset) = instruction.address().unwrap().as_address().unwrap();
        let (ty, offset) = (Type::of(instruction, 0), offset as usize);
        if instruction.has("param") {
            read(&frame.param(base)[offset..], ty)
        } else if instruction.has("const") {
            self.note_gap();
            self.trace.bell_reads += 1;
            let has_rung = match self.host {
                Host::Nothing | Host::OnlySignals(_) => false,
                Host::RingsForAnother => true,
                Host::Rings(_) => self.is_cancelled(),
            };
            if !has_rung {
                self.trace.last_silence = self.trace.clock;
            }
            ty.number(if has_rung { u64::MAX } else { 0 }) as u64
        } else if self.get(frame, base) == LAUNCH_ADDRESS {
            read(&self.launch[offset..], ty)
        } else {
            0
        }
    }

    fn note_gap(&mut self) {
        let trace = &mut self.trace;
        let before = std::mem::replace(&mut trace.last_bell_read, trace.clock);
        trace.longest_gap = trace.longest_gap.max(trace.clock - before);
    }

    fn is_cancelled(&self) -> bool {
        match self.host {
            Host::Nothing | Host::RingsForAnother => false,
            Host::Rings(reads) => self.trace.bell_reads > reads,
            Host::OnlySignals(time) => self.trace.clock > time,
        }
    }

    fn execute_call(
        &mut self,
        frame: &mut Frame<'c>,
        instruction: &Instruction,
    ) -> Result<(), Ending> {
        let call = instruction.as_call().unwrap();
        let result = match instruction.routine() {
            None => {
                let number = self.get(frame, call.target) - CODE_ADDRESS;
                let arguments = call.arguments.iter().map(|it| frame.param(it).clone());
                self.call(number as usize, arguments.collect())?
            }
            Some(Routine::Leave) => return Err(Ending::Cut),
            Some(Routine::FinishPoll | Routine::PollByAddress | Routine::HeedBell)
                if self.is_cancelled() =>
            {
                return Err(Ending::Cut);
            }
            Some(Routine::PollByAddress) => frame.param(&call.arguments[0]).clone(),
            Some(routine) => {
                let answer =
                    routine == Routine::BlockStarts || routine.polls() && self.is_cancelled();
                u32::from(answer).to_le_bytes().into()
            }
        };
        if let [name] = call.results {
            *frame.param(name) = result;
        }
        Ok(())
    }
}
