//! The three forms of a gated loop.
//!
//! A *strip* is what a thread runs between two gates. In the first two forms it is a number of *turns*:
//! a few copies of the loop's body, after which the thread counts down and reads its bell.
//!
//! ```text
//! copied, for any loop                      unrolled, for a small counted loop
//!
//!         left = a few                      begin: if few trips remain: go to the loop as it was
//! turn:   body with its exits, copied              gate
//!         if --left > bell: go to turn             left = as many turns as fit, up to a strip
//!         gate                              turn:  body without its exit test, copied
//!         left = a strip                           if --left > bell: go to turn
//!         go to turn                               go to begin
//!
//! in place, for other counted loops
//!
//! begin:  left = the trips that remain, up to a strip
//! again:  body without its exit test
//!         if --left >= 0: go to again
//!         the exit test
//!         gate
//!         go to begin
//! ```
//!
//! Code follows each gate before the loop goes round. Otherwise ptxas makes a loop of the gate's own
//! branch, and lanes whose poll is due wait until every other lane's is.
//!
//! Threads that meet in a loop must stay in the same copy of it, so they do not read the bell between
//! turns. They meet once after each gate, so that the loop's own barriers need not count heads.

use cancel_device::control::Pace;

use crate::analyse::ranges::Edge;
use crate::ir::{BlockId, Builder, End, Function, Instruction, Operand, Reg, emit};

/// A loop as it stands in the function now.
pub struct Body<'a> {
    /// It is empty, and is the only way in.
    pub preheader: BlockId,
    pub header: BlockId,
    /// It is empty, and is the only way round.
    pub latch: BlockId,
    /// All but the preheader.
    pub blocks: &'a [BlockId],
}

pub struct Turn {
    /// Of the body in a turn. A power of two.
    pub copies: u64,
    pub weight: u64,
    /// The copies before the first turn, in a loop that is not counted. A short run then passes no code of ours.
    pub peeled: u64,
    /// The turns before the first gate, in a loop that is not counted.
    pub first_turns: u64,
    /// Threads meet in the loop, and must all be in the same copy of its body.
    pub stays_together: bool,
    /// One more meeting that they may have for each strip.
    pub meeting: Option<Instruction>,
}

/// The code that decides whether a counted loop runs a strip.
pub struct Guard {
    pub code: Vec<Instruction>,
    pub is_short: Reg,
    /// If not, this gives a number of trips that are sure to remain.
    pub long_code: Vec<Instruction>,
    pub trips: Reg,
    /// The test that is dropped, and its way on.
    pub test: Edge,
}

/// What a counted loop needs to run in place.
pub struct InPlace {
    /// It gives a number of trips that are sure to remain.
    pub code: Vec<Instruction>,
    pub trips: Operand,
    pub trips_bits: u32,
    /// The test that is put off, and its way on.
    pub test: Edge,
    /// The blocks from that way on up to the latch.
    pub tail: Vec<BlockId>,
    /// That of one iteration is the sum of these.
    pub weight: (u64, Vec<Reg>),
    /// One more meeting that the threads may have for each strip.
    pub meeting: Option<Instruction>,
}

impl InPlace {
    pub fn apply(self, function: &mut Function, body: &Body) {
        let (bits, trips, (test, way_on)) = (self.trips_bits, &self.trips, self.test);
        let mut builder = Builder::at_end(function, body.preheader);
        let [weight, most, left, capped] = builder.fresh([32, 32, 32, bits]);
        emit!(builder, "mov.u32 {weight}, {};", self.weight.0);
        for part in &self.weight.1 {
            emit!(builder, "add.s32 {weight}, {weight}, {part};");
        }
        let strip = builder.strip_length(true);
        emit!(
            builder,
            "mul.lo.u32 {most}, {strip}, {}; div.u32 {most}, {most}, {weight};",
            Pace::STRIP_UNIT
        );
        let begin = builder.split();
        builder.extend(self.code.iter().cloned());
        emit!(
            builder,
            "min.u{bits} {capped}, {trips}, {};
             cvt.u32.u{bits} {left}, {capped};
             min.u32 {left}, {left}, {most};",
            u16::MAX
        );
        if let Some(meeting) = self.meeting {
            builder.alone(|builder| builder.push(meeting));
        }

        let comparison = Vec::from_iter(comparison_to_repeat(function, test).cloned());
        let exit_test = function.add_block(body.latch, comparison, function[test].end.clone());
        let tail = function.copy_blocks(&self.tail, body.latch);
        function[exit_test].end.redirect(way_on, tail[&way_on]);
        let mut builder = Builder::at_end(function, test);
        let [goes_on] = builder.fresh([1]);
        emit!(
            builder,
            "setp.ne.u32 {goes_on}, {left}, 0; add.s32 {left}, {left}, -1;"
        );
        builder.end(End::when(goes_on, way_on, exit_test));
        let mut builder = Builder::at_end(function, tail[&body.latch]);
        builder.gate(None);
        builder.end(End::Jump(begin));
    }
}

/// The comparison that the block branches on, if its operands are still the same at the block's end.
/// Once it is made again after the strip, ptxas drops it from the loop.
fn comparison_to_repeat(function: &Function, block: BlockId) -> Option<&Instruction> {
    let (code, predicate) = (&function[block].code, function[block].end.chooser()?);
    let at = code
        .iter()
        .rposition(|it| it.writes().any(|reg| reg == predicate))?;
    let (comparison, later) = (&code[at], &code[at + 1..]);
    let is_simple =
        comparison.name() == "setp" && comparison.guard.is_none() && comparison.operands.len() == 3;
    let is_read = |reg| comparison.registers().any(|it| it == reg);
    (is_simple && !later.iter().flat_map(Instruction::writes).any(is_read)).then_some(comparison)
}

impl Turn {
    /// Sets `left` to the turns in a strip.
    fn strip(&self, builder: &mut Builder, left: Reg) {
        let strip = builder.strip_length(self.stays_together);
        let units = self
            .weight
            .div_ceil(Pace::STRIP_UNIT.into())
            .next_power_of_two();
        emit!(
            builder,
            "shr.u32 {left}, {strip}, {}; max.u32 {left}, {left}, 1;",
            units.ilog2()
        );
    }

    fn meet(&self, builder: &mut Builder) {
        if let Some(meeting) = &self.meeting {
            builder.alone(|builder| builder.push(meeting.clone()));
        }
    }

    /// Goes back to `turn`, unless the strip is over or the `bell` has rung.
    fn end_turn(builder: &mut Builder, left: Reg, bell: Option<Reg>, turn: BlockId) {
        let [goes_on] = builder.fresh([1]);
        let bell = bell.map_or(Operand::Int(0), Operand::Reg);
        emit!(
            builder,
            "add.s32 {left}, {left}, -1; setp.gt.s32 {goes_on}, {left}, {bell};"
        );
        let test = builder.block;
        let next = builder.split();
        builder.function[test].end = End::when(goes_on, turn, next);
    }

    /// Gives any loop its gate.
    pub fn apply(&self, function: &mut Function, body: &Body) {
        let left = function.registers.fresh(32);
        let (first, after) = chain(function, body, self.peeled, body.preheader, None);
        function[after].end =
            std::mem::replace(&mut function[body.preheader].end, End::Jump(first));
        let mut builder = Builder::at_end(function, after);
        emit!(builder, "mov.u32 {left}, {};", self.first_turns);
        self.meet(&mut builder);
        let turn = builder.split();
        builder.push(Instruction::no_unroll());

        let (second, last) = chain(function, body, self.copies - 1, body.latch, None);
        function[body.latch].end = End::Jump(second);
        let mut builder = Builder::at_end(function, last);
        let bell = (!self.stays_together).then(|| builder.read_bell(Some(left)));
        Self::end_turn(&mut builder, left, bell, turn);
        builder.gate(bell);
        self.strip(&mut builder, left);
        self.meet(&mut builder);
        builder.end(End::Jump(turn));
    }

    /// Gives a counted loop its strips.
    pub fn apply_counted(&self, function: &mut Function, body: &Body, guard: Guard) {
        let mut builder = Builder::at_end(function, body.preheader);
        let begin = builder.split();
        builder.extend(guard.code);
        let test = builder.block;
        let long = builder.split();
        builder.function[test].end = End::when(guard.is_short, body.header, long);

        builder.gate(None);
        builder.extend(guard.long_code);
        let bits = builder.function.registers.bits(guard.trips);
        let [left, fitting, narrowed] = builder.fresh([32, bits, 32]);
        emit!(
            builder,
            "shr.u{bits} {fitting}, {}, {};
             min.u{bits} {fitting}, {fitting}, {};
             cvt.u32.u{bits} {narrowed}, {fitting};",
            guard.trips,
            self.copies.ilog2(),
            u16::MAX
        );
        self.strip(&mut builder, left);
        emit!(builder, "min.u32 {left}, {left}, {narrowed};");
        let turn = builder.split();
        builder.push(Instruction::no_unroll());

        let (first, last) = chain(function, body, self.copies, turn, Some(guard.test));
        function[turn].end = End::Jump(first);
        let mut builder = Builder::at_end(function, last);
        let bell = builder.read_bell(Some(left));
        Self::end_turn(&mut builder, left, Some(bell), turn);
        builder.end(End::Jump(begin));
    }
}

/// Puts copies of the body one after another, behind `neighbour`, each without the `dropped` test.
/// Returns the first block, and an empty one that follows the last copy.
fn chain(
    function: &mut Function,
    body: &Body,
    copies: u64,
    neighbour: BlockId,
    dropped: Option<Edge>,
) -> (BlockId, BlockId) {
    let first = function.add_block(neighbour, Vec::new(), End::Trap);
    let mut last = first;
    for _ in 0..copies {
        let copy = function.copy_blocks(body.blocks, neighbour);
        if let Some((test, way_on)) = dropped {
            function[copy[&test]].end = End::Jump(copy[&way_on]);
        }
        function[last].end = End::Jump(copy[&body.header]);
        last = copy[&body.latch];
    }
    (first, last)
}
