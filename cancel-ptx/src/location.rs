//! Places in a kernel, as the passes know them and as users do.

use cancel_device::control::SYMBOL_SUFFIX;

use crate::ir::{BlockId, Function, PREFIX, Source, Text};
use crate::parse::Module;
use crate::{Cause, Place};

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

/// A [`Problem`](crate::Problem), before its place is looked up.
pub struct Finding {
    pub cause: Cause,
    pub place: RawPlace,
}

impl Finding {
    pub fn new(cause: Cause, function: &Function, source: Option<Source>) -> Self {
        Self {
            cause,
            place: RawPlace::new(function, source),
        }
    }
}

/// `Ok` if nothing was found.
pub fn accept(findings: Vec<Finding>) -> Result<(), Vec<Finding>> {
    if findings.is_empty() {
        Ok(())
    } else {
        Err(findings)
    }
}
