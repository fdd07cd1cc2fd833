//! Places in a kernel, as the passes know them and as users do.

use std::fmt;

use cancel_device::control::SYMBOL_SUFFIX;

use crate::ir::{BlockId, Function, PREFIX, Source, Text};
use crate::parse::Module;

/// A place in a kernel, or in a function that it calls.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The function that it is in. A Rust name is demangled.
    pub function: String,
    /// The source file and line, if the PTX has them.
    pub source: Option<(String, u32)>,
}

/// A [`Place`], before its names are looked up.
pub struct RawPlace {
    pub function: Text,
    pub source: Option<Source>,
}

impl RawPlace {
    pub fn new(function: &Function, source: Option<Source>) -> Self {
        Self {
            function: function.header.name.clone(),
            source,
        }
    }

    /// The first source line that these blocks have, looking at their branches before their code.
    pub fn of_blocks(function: &Function, blocks: &[BlockId]) -> Self {
        let blocks = || blocks.iter().map(|&block| &function[block]);
        let branches = blocks()
            .filter(|it| it.end.chooser().is_some())
            .map(|it| it.end_source);
        let code = blocks().flat_map(|it| &it.code).map(|it| it.source);
        Self::new(
            function,
            branches.chain(code).flatten().find(|it| it.line != 0),
        )
    }

    pub fn look_up(self, module: &Module) -> Place {
        let copied = self
            .function
            .strip_prefix(PREFIX)
            .and_then(|copy| Some(copy.split_once('_')?.1));
        let symbol = copied
            .unwrap_or(&self.function)
            .trim_end_matches(SYMBOL_SUFFIX);
        Place {
            function: format!("{:#}", rustc_demangle::demangle(symbol)),
            source: (self.source.filter(|it| it.line != 0))
                .and_then(|it| Some((module.files.get(&it.file)?.to_string(), it.line))),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in `{}`", self.function)?;
        self.source
            .iter()
            .try_for_each(|(file, line)| write!(f, " at {file}:{line}"))
    }
}
