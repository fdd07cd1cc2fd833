//! Writes a function as PTX.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};

use super::{
    BlockId, End, Function, Header, Instruction, MARK_PREFIX, Operand, PREFIX, Reg, Source,
    Variable,
};

impl Display for Variable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let space = if self.kind.is_empty() { "" } else { " " };
        write!(f, "{}{space}{}{}", self.kind, self.name, self.suffix)
    }
}

impl Display for Header {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let list =
            |list: &[Variable]| Vec::from_iter(list.iter().map(Variable::to_string)).join(", ");
        if !self.linkage.is_empty() {
            write!(f, "{} ", self.linkage)?;
        }
        f.write_str(if self.is_kernel { ".entry " } else { ".func " })?;
        if !self.returns.is_empty() {
            write!(f, "({}) ", list(&self.returns))?;
        }
        write!(f, "{}({})", self.name, list(&self.params))?;
        if !self.directives.is_empty() {
            write!(f, "\n{}", self.directives)?;
        }
        Ok(())
    }
}

impl Function {
    /// From its opening brace to its closing one.
    pub fn body(&self) -> impl Display {
        let mut order = Vec::from_iter(self.ids());
        order.sort_by_key(|&block| (self[block].is_cold, self[block].position));
        let mut numbers = vec![0; order.len()];
        for (number, block) in order.iter().enumerate() {
            numbers[block.index()] = number;
        }
        Body {
            function: self,
            order,
            numbers,
        }
    }
}

struct Body<'f> {
    function: &'f Function,
    order: Vec<BlockId>,
    /// Each block's place in `order`.
    numbers: Vec<usize>,
}

impl Display for Body<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{{")?;
        self.declarations(f)?;
        let ends = Vec::from_iter((0..self.order.len()).map(|at| self.end(at)));
        let jumped_to = BTreeSet::from_iter(ends.iter().flat_map(|(_, targets)| targets));
        let mut source = None;
        for (&block, (end, _)) in self.order.iter().zip(&ends) {
            if jumped_to.contains(&block) {
                writeln!(f, "{}:", self.label(block))?;
            }
            self.code(f, block, &mut source)?;
            f.write_str(end)?;
        }
        writeln!(f, "}}")
    }
}

impl Body<'_> {
    fn name(&self, reg: Reg) -> String {
        let written = self.function.registers.written_name(reg);
        written.map_or_else(|| format!("%{PREFIX}{}", reg.index()), String::from)
    }

    fn label(&self, block: BlockId) -> String {
        format!("${PREFIX}{}", self.numbers[block.index()])
    }

    fn declarations(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let function = self.function;
        let mut used = Vec::from_iter(function.instructions().flat_map(Instruction::registers));
        used.extend(
            function
                .ids()
                .filter_map(|block| function[block].end.chooser()),
        );
        used.sort_unstable();
        used.dedup();
        let mut by_type = BTreeMap::<_, Vec<_>>::new();
        for reg in used {
            if let Some(ty) = function.registers.declared_type(reg) {
                by_type.entry(ty).or_default().push(self.name(reg));
            }
        }
        for (ty, names) in by_type {
            for line in names.chunks(8) {
                writeln!(f, "\t.reg {ty} {};", line.join(", "))?;
            }
        }
        function
            .variables
            .iter()
            .try_for_each(|variable| writeln!(f, "\t{variable};"))
    }

    fn code(
        &self,
        f: &mut Formatter<'_>,
        block: BlockId,
        source: &mut Option<Source>,
    ) -> fmt::Result {
        let code = &self.function[block].code;
        let names = code.iter().flat_map(Instruction::names);
        let params =
            BTreeMap::from_iter(names.filter_map(|it| self.function.call_params.get_key_value(it)));
        if !params.is_empty() {
            writeln!(f, "\t{{")?;
            params
                .values()
                .try_for_each(|param| writeln!(f, "\t{param};"))?;
        }
        for instruction in code {
            if let Some(Source { file, line, column }) =
                instruction.source.filter(|&it| Some(it) != *source)
            {
                writeln!(f, "\t.loc {file} {line} {column}")?;
                *source = instruction.source;
            }
            self.instruction(f, instruction)?;
        }
        if !params.is_empty() {
            writeln!(f, "\t}}")?;
        }
        Ok(())
    }

    fn instruction(&self, f: &mut Formatter<'_>, instruction: &Instruction) -> fmt::Result {
        f.write_str("\t")?;
        if let Some(name) = instruction.mark_name() {
            let (result, [first, second]) = instruction.mark_operands();
            let (result, marker) = (self.name(result), format!("{MARK_PREFIX}{name}"));
            return writeln!(
                f,
                "{{ .reg .b32 {marker}; add.u32 {marker}, {first}, {second}; mov.u32 {result}, 0; }}"
            );
        }
        if let Some(guard) = instruction.guard {
            let not = if guard.is_negated { "!" } else { "" };
            write!(f, "@{not}{} ", self.name(guard.predicate))?;
        }
        f.write_str(&instruction.opcode)?;
        let has_no_results = instruction.operands.first() == Some(&Operand::List(Vec::new()));
        for (at, operand) in instruction.operands[usize::from(has_no_results)..]
            .iter()
            .enumerate()
        {
            f.write_str(if at == 0 { " " } else { ", " })?;
            operand.write(f, &|reg, f| f.write_str(&self.name(reg)))?;
        }
        f.write_str(";\n")
    }

    /// The text that ends the block at this place in the order, and the labels that it uses.
    fn end(&self, at: usize) -> (String, Vec<BlockId>) {
        let (block, next) = (self.order[at], self.order.get(at + 1).copied());
        let mut used = Vec::new();
        let mut jump = |guard: &str, to: BlockId| {
            used.push(to);
            format!("\t{guard}bra {};\n", self.label(to))
        };
        let text = match self.function[block].end {
            End::Jump(to) if Some(to) == next => String::new(),
            End::Jump(to) => jump("", to),
            End::Branch {
                predicate,
                if_true,
                if_false,
            } => match self.name(predicate) {
                name if Some(if_true) == next => jump(&format!("@!{name} "), if_false),
                name if Some(if_false) == next => jump(&format!("@{name} "), if_true),
                name => jump(&format!("@{name} "), if_true) + &jump("", if_false),
            },
            End::Table {
                ref index,
                ref targets,
            } => {
                used.extend(targets);
                let table = format!("{}_table", self.label(block));
                let labels = Vec::from_iter(targets.iter().map(|&to| self.label(to))).join(", ");
                let index = index
                    .as_reg()
                    .map_or_else(|| index.to_string(), |reg| self.name(reg));
                format!("{table}: .branchtargets {labels};\n\tbrx.idx {index}, {table};\n")
            }
            End::Return => "\tret;\n".into(),
            End::Exit => "\texit;\n".into(),
            // ptxas lets control run on after a trap.
            End::Trap => "\ttrap;\n\texit;\n".into(),
        };
        (text, used)
    }
}
