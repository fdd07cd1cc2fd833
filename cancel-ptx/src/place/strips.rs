//! The two shapes of a gated loop.
//!
//! A *turn* is a few copies of the loop's body, after which the thread counts down and reads its
//! bell. A *strip* is a number of turns, after which it comes to a gate.
//!
//! ```text
//! any loop                                  a counted loop
//!
//!         left = a few                      begin: if few trips remain: go to the loop as it was
//! turn:   body with its exits, copied              gate
//!         if --left > bell: go to turn             left = as many turns as fit, up to a strip
//!         gate                              turn:  a few times: body without its exit test, copied
//!         left = a strip                           if --left > bell: go to turn
//!         go to turn                               go to begin
//! ```
//!
//! Code follows each gate before the loop goes round. Otherwise ptxas makes two loops of it, and lanes
//! whose poll is due wait until every other lane's is.
//!
//! Threads that meet in a loop must stay in the same copy of it, so theirs has the first shape. It does
//! not read the bell between turns, and has shorter strips. They meet once after each gate, so that
//! the loop's own barriers need not count heads.

use cancel_device::control::Pace;

use crate::analyse::ranges::Edge;
use crate::ir::{BlockId, Builder, End, Function, Instruction, Operand, Reg, emit};

/// A loop as it stands in the function now.
pub struct Body {
    /// It is empty, and is the only way in.
    pub preheader: BlockId,
    pub header: BlockId,
    /// It is empty, and is the only way round.
    pub latch: BlockId,
    /// All but the preheader.
    pub blocks: Vec<BlockId>,
}

pub struct Shape {
    /// Of the body in a turn. A power of two.
    pub copies: u64,
    /// How often a turn of a counted loop runs those copies. A power of two.
    pub repeats: u64,
    pub turn_weight: u64,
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

impl Shape {
    /// Sets `left` to the turns in a strip.
    fn strip(&self, builder: &mut Builder, left: Reg) {
        let strip = builder.strip_length(self.stays_together);
        let units = self
            .turn_weight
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

    /// Gives any loop its gate. Returns the loop's blocks.
    pub fn apply(&self, function: &mut Function, mut body: Body) -> Vec<BlockId> {
        let first_new = function.len();
        let left = function.registers.fresh(32);
        let mut builder = Builder::at_end(function, body.preheader);
        emit!(builder, "mov.u32 {left}, {};", self.first_turns);
        self.meet(&mut builder);
        let turn = builder.split();
        builder.push(Instruction::no_unroll());

        let (second, last) = chain(function, &body, self.copies - 1, body.latch, None);
        function[body.latch].end = End::Jump(second);
        let mut builder = Builder::at_end(function, last);
        let bell = (!self.stays_together).then(|| builder.read_bell(Some(left)));
        Self::end_turn(&mut builder, left, bell, turn);
        builder.gate(bell);
        self.strip(&mut builder, left);
        self.meet(&mut builder);
        builder.end(End::Jump(turn));
        body.blocks.extend(function.ids().skip(first_new));
        body.blocks
    }

    /// Gives a counted loop its strips. Returns the loop's blocks.
    pub fn apply_counted(
        &self,
        function: &mut Function,
        mut body: Body,
        guard: Guard,
    ) -> Vec<BlockId> {
        let first_new = function.len();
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
            (self.copies * self.repeats).ilog2(),
            u16::MAX
        );
        self.strip(&mut builder, left);
        emit!(builder, "min.u32 {left}, {left}, {narrowed};");
        let turn = builder.split();
        builder.push(Instruction::no_unroll());
        let [repeats] = builder.fresh([32]);
        emit!(builder, "mov.u32 {repeats}, {};", self.repeats);
        let repeat = builder.split();
        builder.push(Instruction::no_unroll());

        let (first, last) = chain(function, &body, self.copies, repeat, Some(guard.test));
        function[repeat].end = End::Jump(first);
        let mut builder = Builder::at_end(function, last);
        if self.repeats > 1 {
            Self::end_turn(&mut builder, repeats, None, repeat);
        }
        let bell = builder.read_bell(Some(left));
        Self::end_turn(&mut builder, left, Some(bell), turn);
        builder.end(End::Jump(begin));
        body.blocks.extend(function.ids().skip(first_new));
        body.blocks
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
        let copy = function.copy_blocks(&body.blocks, neighbour);
        if let Some((test, way_on)) = dropped {
            function[copy[&test]].end = End::Jump(copy[&way_on]);
        }
        function[last].end = End::Jump(copy[&body.header]);
        last = copy[&body.latch];
    }
    (first, last)
}
