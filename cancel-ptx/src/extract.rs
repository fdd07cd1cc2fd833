//! Takes one kernel out of its module, so that it can be compiled again alone.
//!
//! The copy must share the module's global variables. So in each of its functions, a register takes
//! the name of each variable, and is loaded from a table of addresses that the host fills in.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::ir::{Effect, Instruction};
use crate::output::edited;
use crate::parse::Module;
use crate::program::Program;
use crate::resources::named_variables;

/// The table's name. It has a 64-bit address for each of [`Extract::variables`].
pub const ADDRESSES: &str = "cancel$addresses";

/// A module with one kernel of another.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Extract {
    /// It is not finished.
    pub ptx: String,
    /// The other module's variables that it uses.
    pub variables: Vec<String>,
}

/// Constant memory, textures and the addresses of functions cannot be shared with another module.
pub fn can_extract(module: &Module, program: &Program) -> bool {
    let is_shareable = |it: &Instruction| match (it.effect(), it.as_call()) {
        (Effect::Call, Some(call)) => call.target.as_name().is_some(),
        (Effect::SlowPath, _) => true,
        _ => it.names().all(|name| module.find(name).is_none()),
    };
    let mut variables = named_variables(module, program)
        .into_iter()
        .map(|it| &it.variable);
    program.functions.iter().all(|function| {
        function.instructions().all(is_shareable)
            && !function
                .variables
                .iter()
                .any(|it| it.is_in(".global") || it.is_in(".const"))
    }) && variables.all(|it| it.is_in(".shared") || it.is_in(".global") && it.bytes > 0)
}

pub fn extract(module: &Module, program: &Program) -> Extract {
    let (text, named) = (module.text, named_variables(module, program));
    let (global, shared): (Vec<_>, Vec<_>) = named
        .into_iter()
        .partition(|it| it.variable.is_in(".global"));
    let variables = Vec::from_iter(global.iter().map(|it| it.variable.name.to_string()));
    let in_preamble = module
        .debug_info
        .iter()
        .filter(|span| span.end < module.preamble_end);
    let debug_target = in_preamble.map(|span| (span.clone(), String::new()));
    let mut ptx = format!(
        "{}\n.visible .const .align 8 .b64 {ADDRESSES}[{}];\n",
        edited(&text[..module.preamble_end], debug_target.collect()),
        variables.len().max(1)
    );

    let instructions = || program.functions.iter().flat_map(|it| it.instructions());
    let names = BTreeSet::from_iter(instructions().flat_map(Instruction::names));
    let is_needed = |name: &str| names.contains(name) || program.targets.named(name).is_some();
    let prototypes = module
        .prototypes
        .iter()
        .filter(|(name, _)| is_needed(name))
        .map(|(_, span)| span);
    let spans = prototypes
        .chain(shared.iter().map(|it| &it.span))
        .chain(&module.inlined_names)
        .map(|span| (span.start, span.end));
    let mut items =
        BTreeSet::from_iter(spans.map(|(start, end)| (start, text[start..end].to_string())));
    for function in &program.functions {
        let definition = module
            .find(&function.header.name)
            .expect("it was read from there");
        let (span, body) = (&definition.span, definition.header_end() + 1);
        let own = BTreeSet::from_iter(function.instructions().flat_map(Instruction::names));
        let mut item = text[span.start..body].to_string();
        for (at, name) in variables
            .iter()
            .enumerate()
            .filter(|(_, name)| own.contains(name.as_str()))
        {
            let _ = write!(
                item,
                "\n.reg .b64 {name}; ld.const.b64 {name}, [{ADDRESSES}+{}];",
                8 * at
            );
        }
        items.insert((span.start, item + &text[body..span.end]));
    }
    ptx.extend(items.iter().flat_map(|(_, item)| [item, "\n"]));
    let files = BTreeSet::from_iter(&module.files);
    files
        .into_iter()
        .for_each(|(number, name)| _ = writeln!(ptx, ".file {number} \"{name}\""));
    Extract { ptx, variables }
}
