//! A kernel together with every function that it can reach.

use rustc_hash::FxHashMap;

use crate::analyse::flow::Flow;
use crate::analyse::loops::Loops;
use crate::ir::{Effect, Function, Instruction, MARK_PREFIX, Mark, Operand, Text, Variable};
use crate::location::{Finding, RawPlace, accept};
use crate::parse::Module;
use crate::{Cause, DEEPEST_NEST, tidy};

/// The functions that the driver supplies. All return soon.
const SYSTEM_CALLS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

/// The number of the kernel among a program's functions.
pub const KERNEL: usize = 0;

pub struct Program {
    pub functions: Vec<Function>,
    pub targets: Targets,
}

/// What a call may reach.
#[derive(Default)]
pub struct Targets {
    by_name: FxHashMap<Text, usize>,
    /// The functions whose address is taken: the name that it is taken under, and their number.
    by_prototype: FxHashMap<Prototype, Vec<(Text, usize)>>,
}

/// The sizes of a function's results and parameters. A call through a pointer must get them right.
type Prototype = [Vec<u64>; 2];

impl Targets {
    pub fn named(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    /// The functions that a call through a pointer may reach.
    pub fn candidates(&self, caller: &Function, call: &Instruction) -> &[(Text, usize)] {
        let found = prototype_of_call(caller, call).and_then(|it| self.by_prototype.get(&it));
        found.map_or(&[], Vec::as_slice)
    }
}

fn prototype_of_call(caller: &Function, call: &Instruction) -> Option<Prototype> {
    let call = call
        .as_call()
        .filter(|call| call.target.as_reg().is_some())?;
    let size = |operand: &Operand| match operand {
        Operand::Name(name) => caller.call_params.get(name).map_or(0, |param| param.bytes),
        &Operand::Reg(reg) => u64::from(caller.registers.bits(reg) / 8),
        _ => 0,
    };
    Some([call.results, call.arguments].map(|list| list.iter().map(size).collect()))
}

impl Program {
    /// Reads and tidies the kernel of this symbol and all that it can call, but for the slow path.
    pub fn read(module: &Module, symbol: &str) -> Result<Self, Vec<Finding>> {
        let mut reader = Reader {
            module,
            targets: Targets::default(),
            names: Vec::new(),
            findings: Vec::new(),
        };
        reader.number(symbol);
        let mut functions = Vec::new();
        while let Some(name) = reader.names.get(functions.len()).cloned() {
            let definition = module
                .find(&name)
                .expect("only functions with code get a number");
            let mut function = module.function(definition).map_err(|error| {
                let place = RawPlace {
                    function: name,
                    source: None,
                };
                vec![Finding {
                    cause: Cause::Unreadable(error),
                    place,
                }]
            })?;
            tidy::tidy(&mut function).unwrap_or_else(|finding| reader.findings.push(finding));
            reader.visit(&function);
            functions.push(function);
        }
        accept(reader.findings)?;
        let targets = reader.targets;
        Ok(Self { functions, targets })
    }

    /// Adds a function that is only ever called by its name, and gives its number.
    pub fn add(&mut self, function: Function) -> usize {
        let number = self.functions.len();
        self.targets
            .by_name
            .insert(function.header.name.clone(), number);
        self.functions.push(function);
        number
    }

    pub fn kernel(&self) -> &Function {
        &self.functions[KERNEL]
    }
}

struct Reader<'a> {
    module: &'a Module<'a>,
    targets: Targets,
    /// Of the functions that have a number.
    names: Vec<Text>,
    findings: Vec<Finding>,
}

impl Reader<'_> {
    /// The number of the function with this name or alias, unless the module has no code for it.
    fn number(&mut self, name: &str) -> Option<usize> {
        let own_name = &self.module.find(name)?.header.name;
        let number = *self
            .targets
            .by_name
            .entry(own_name.clone())
            .or_insert_with(|| {
                self.names.push(own_name.clone());
                self.names.len() - 1
            });
        self.targets.by_name.insert(name.into(), number);
        Some(number)
    }

    fn visit(&mut self, function: &Function) {
        if Loops::new(&Flow::new(function)).depth() > DEEPEST_NEST {
            self.findings
                .push(Finding::new(Cause::DeepNest, function, None));
        }
        let is_marker = |reg| {
            (function.registers.written_name(reg)).is_some_and(|it| it.starts_with(MARK_PREFIX))
        };
        for instruction in function.instructions() {
            let cause = match (instruction.effect(), instruction.as_call()) {
                (Effect::Mark(Mark::Unknown), _) => Some(Cause::OtherVersion),
                // Half of a mark has been lost.
                _ if instruction.registers().any(is_marker) => Some(Cause::OtherVersion),
                (Effect::Call, Some(call)) => match call.target.as_name() {
                    Some(name) => match self.number(name) {
                        Some(KERNEL) => Some(Cause::Unsupported("a call of the kernel itself")),
                        None if !SYSTEM_CALLS.contains(&name) => {
                            Some(Cause::UnknownCallee(name.into()))
                        }
                        _ => None,
                    },
                    None => {
                        self.add_candidates(prototype_of_call(function, instruction));
                        None
                    }
                },
                _ => None,
            };
            self.findings
                .extend(cause.map(|cause| Finding::new(cause, function, instruction.source)));
        }
    }

    fn add_candidates(&mut self, wanted: Option<Prototype>) {
        let Some(wanted) = wanted.filter(|it| !self.targets.by_prototype.contains_key(it)) else {
            return;
        };
        let sizes = |list: &[Variable]| Vec::from_iter(list.iter().map(|param| param.bytes));
        let mut found = Vec::new();
        for (name, definition) in self.module.address_taken() {
            if [
                sizes(&definition.header.returns),
                sizes(&definition.header.params),
            ] == wanted
            {
                found.extend(self.number(name).map(|number| (name.into(), number)));
            }
        }
        self.targets.by_prototype.insert(wanted, found);
    }
}
