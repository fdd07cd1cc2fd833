//! A function's registers.

use std::fmt;

use super::{PREFIX, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(u32);

/// The registers that every function has, by their number: the name after the prefix, and the type.
const RESERVED: [(&str, &str); 5] = [
    ("job", ".b64"),
    ("block", ".b64"),
    ("deadline", ".b32"),
    ("fuel", ".b32"),
    ("no_poll", ".b32"),
];

impl Reg {
    /// The address of the kernel's hidden parameter.
    pub const JOB: Self = Self(0);
    /// The address of the block's shared words, or null.
    pub const BLOCK: Self = Self(1);
    /// The clock at which the next poll is due. Its lowest bits say which bell is the job's.
    pub const DEADLINE: Self = Self(2);
    /// The work that may be done before the next gate, in recursion and in other cycles that are no
    /// ordinary loops.
    pub const FUEL: Self = Self(3);
    /// How many regions that do not poll the thread is in.
    pub const NO_POLL: Self = Self(4);

    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The reverse of `Display`.
    pub fn from_template(name: &str) -> Option<Self> {
        name.strip_prefix("%#")?.parse().ok().map(Self)
    }
}

/// For templates. A function prints its registers by their names.
impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%#{}", self.0)
    }
}

#[derive(Clone)]
struct Register {
    /// `None` for one that is named after its number.
    name: Option<Text>,
    ty: Text,
    bits: u32,
    /// The function's header declares it.
    is_parameter: bool,
}

#[derive(Clone)]
pub struct Registers(Vec<Register>);

impl Registers {
    pub fn new() -> Self {
        let mut registers = Self(Vec::new());
        for (name, ty) in RESERVED {
            registers.push(Some(&format!("%{PREFIX}{name}")), ty);
        }
        registers
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// A register of a type such as `.b32`. A reserved name gives the reserved register.
    pub fn declare(&mut self, name: Option<&str>, ty: &str) -> Reg {
        let mut reserved = self.0[..RESERVED.len()].iter();
        match reserved.position(|register| register.name.as_deref() == name) {
            Some(at) => Reg(at as u32),
            None => self.push(name, ty),
        }
    }

    pub fn parameter(&mut self, name: &str, ty: &str) -> Reg {
        let reg = self.push(Some(name), ty);
        self.0[reg.index()].is_parameter = true;
        reg
    }

    /// A new predicate if `bits` is 1, and otherwise a new register of that size.
    pub fn fresh(&mut self, bits: u32) -> Reg {
        match bits {
            1 => self.push(None, ".pred"),
            _ => self.push(None, &format!(".b{bits}")),
        }
    }

    fn push(&mut self, name: Option<&str>, ty: &str) -> Reg {
        self.0.push(Register {
            name: name.map(Text::from),
            ty: ty.into(),
            bits: type_bits(ty.trim_start_matches('.')),
            is_parameter: false,
        });
        Reg(self.0.len() as u32 - 1)
    }

    /// Its size: 1 for a predicate, and 0 for a vector.
    pub fn bits(&self, reg: Reg) -> u32 {
        self.0[reg.index()].bits
    }

    /// The name that it was declared with, if that was kept.
    pub fn written_name(&self, reg: Reg) -> Option<&str> {
        self.0[reg.index()].name.as_deref()
    }

    /// Its type, unless the header declares it.
    pub fn declared_type(&self, reg: Reg) -> Option<&str> {
        let register = &self.0[reg.index()];
        (!register.is_parameter).then_some(&register.ty)
    }
}

/// The size of a type such as `u32`: 1 for `pred`, and 0 if it is no scalar type.
pub fn type_bits(name: &str) -> u32 {
    match name {
        "pred" => 1,
        "bf16" => 16,
        "f16x2" | "bf16x2" => 32,
        _ => (name.strip_prefix(['b', 'u', 's', 'f']))
            .and_then(|bits| bits.parse().ok())
            .filter(|bits| matches!(bits, 8 | 16 | 32 | 64 | 128))
            .unwrap_or(0),
    }
}
