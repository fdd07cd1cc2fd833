//! The gate: the few instructions that send a thread to the slow path when its poll is due, or when
//! the host has rung its job's bell.

use cancel_device::control::Pace;

use crate::ir::{Builder, Function, Guard, Operand, Reg, Routine, emit};
use crate::slow_path::{BELLS, Field};

/// The fuel that a function starts with.
pub const FIRST_FUEL: u64 = 1024;

/// Under the `block` option, one warp at a time asks the job for its whole block. That needs only the time in
/// [`POLLED_AT`](crate::slow_path::POLLED_AT), which may be anything at first, so nobody has to clear it.
pub fn poll_for_block(function: &mut Function) {
    for block in function.ids() {
        for call in &mut function[block].code {
            if let Some(routine) = call.routine().and_then(Routine::for_block) {
                call.operands[1] = Operand::Name(routine.symbol().into());
            }
        }
    }
}

impl Builder<'_> {
    /// Reads the job's bell, which is zero until the host rings.
    ///
    /// ptxas would move a load from a fixed address out of a loop that leaves the deadline alone. So
    /// `changing`, a register that changes in it, picks one of the bell's two equal halves.
    pub fn read_bell(&mut self, changing: Option<Reg>) -> Reg {
        let [offset, half, table, bell] = self.fresh([32; 4]);
        emit!(
            self,
            "and.b32 {offset}, {}, {};",
            Reg::DEADLINE,
            Pace::STEP - 4
        );
        if let Some(changing) = changing {
            emit!(
                self,
                "and.b32 {half}, {changing}, 2; or.b32 {offset}, {offset}, {half};"
            );
        }
        if self.function.circumstances.has_global_bells {
            let [wide_table, address] = self.fresh([64; 2]);
            emit!(
                self,
                "mov.u64 {wide_table}, {BELLS};
                 mad.wide.u32 {address}, {offset}, 1, {wide_table};
                 ld.global.u16 {bell}, [{address}];"
            );
        } else {
            emit!(
                self,
                "mov.u32 {table}, {BELLS};
                 add.s32 {offset}, {offset}, {table};
                 ld.const.u16 {bell}, [{offset}];"
            );
        }
        bell
    }

    /// Runs `poll` if the deadline has passed or the bell has rung, with the argument that tells the
    /// slow path which. A `bell` that was just read saves reading it again.
    pub fn when_due(
        &mut self,
        bell: Option<Reg>,
        allowed: u32,
        poll: impl FnOnce(&mut Self, &[Operand]),
    ) {
        let (deadline, horizon, step) = (Reg::DEADLINE, Pace::HORIZON, Pace::STEP);
        let bell = bell.unwrap_or_else(|| self.read_bell(None));
        let [has_rung, now, left, looks] = self.fresh([1, 32, 32, 1]);
        emit!(
            self,
            "mov.u32 {now}, %clock;
             sub.s32 {left}, {deadline}, {now};
             setp.ne.u32 {has_rung}, {bell}, 0;
             setp.gt.or.u32 {looks}, {left}, {horizon}, {has_rung};"
        );
        self.rarely(looks, |builder| {
            builder.unless_no_poll(allowed, |builder| {
                // The next is a period after this one if that is still to come, so that lanes which
                // poll apart keep the same deadlines.
                let period = builder.launch_field(Field::PERIOD);
                let [is_due, is_late, flag, next] = builder.fresh([1, 1, 32, 32]);
                emit!(
                    builder,
                    "setp.gt.u32 {is_due}, {left}, {horizon};
                     selp.u32 {flag}, 1, 0, {is_due};
                     sub.s32 {next}, {now}, {deadline};
                     setp.ge.u32 {is_late}, {next}, {period};
                     and.b32 {next}, {next}, -{step};
                     selp.u32 {next}, {next}, 0, {is_late};
                     add.s32 {next}, {next}, {period};
                     selp.u32 {next}, {next}, 0, {is_due};
                     add.s32 {deadline}, {deadline}, {next};"
                );
                poll(builder, &[flag.into()]);
            });
        });
    }

    /// Runs `poll` unless the thread is in more than `allowed` regions that do not poll.
    pub fn unless_no_poll(&mut self, allowed: u32, poll: impl FnOnce(&mut Self)) {
        if self.function[self.block].depth.most <= allowed {
            return poll(self);
        }
        let [polls] = self.fresh([1]);
        emit!(self, "setp.le.u32 {polls}, {}, {allowed};", Reg::NO_POLL);
        self.when(Guard::from(polls), poll);
    }

    /// A gate, at which the thread leaves if the job has stopped.
    pub fn gate(&mut self, bell: Option<Reg>) {
        if self.function.circumstances.is_for_sweep {
            return self.sweep_gate();
        }
        self.when_due(bell, 0, |builder, is_due| {
            if builder.function.circumstances.is_recursive {
                return builder.poll_by_address(is_due);
            }
            let [answer, has_more] = builder.fresh([32, 1]);
            builder.ask(Routine::QuickPoll, is_due, answer);
            emit!(builder, "setp.ne.u32 {has_more}, {answer}, 0;");
            builder.rarely(has_more, |builder| {
                builder.call(Routine::FinishPoll, &[answer.into()]);
            });
        });
    }

    fn sweep_gate(&mut self) {
        self.unless_no_poll(0, |builder| {
            let [answer, must_leave] = builder.fresh([32, 1]);
            builder.poll_now(answer);
            emit!(builder, "setp.ne.u32 {must_leave}, {answer}, 0;");
            builder.exit_if(must_leave, |builder| builder.call(Routine::Leave, &[]));
        });
    }

    /// Sets `answer` to 1 if the thread must leave, whatever the time.
    pub fn poll_now(&mut self, answer: Reg) {
        let is_for_sweep = self.function.circumstances.is_for_sweep;
        let routine = if is_for_sweep {
            Routine::SweepPoll
        } else {
            Routine::Poll
        };
        self.ask(routine, &[Operand::Int(1)], answer);
    }

    /// Half a gate, which leaves if the `bell` has rung for this job. It shortens the way to a stop where the
    /// next gate is far, and takes fewer registers.
    pub fn heed(&mut self, bell: Reg) {
        if self.function.circumstances.is_for_sweep {
            return self.sweep_gate();
        }
        let [has_rung] = self.fresh([1]);
        emit!(self, "setp.ne.u32 {has_rung}, {bell}, 0;");
        self.rarely(has_rung, |builder| builder.call(Routine::HeedBell, &[]));
    }

    /// Reads the bell in a way that ptxas cannot merge with any other read.
    pub fn read_bell_afresh(&mut self) -> Reg {
        let [now] = self.fresh([32]);
        emit!(self, "mov.u32 {now}, %clock;");
        self.read_bell(Some(now))
    }

    /// Takes `amount` from the counter, and runs `refill` once none is left.
    pub fn count_down(&mut self, counter: Reg, amount: u64, refill: impl FnOnce(&mut Self)) {
        let [is_empty] = self.fresh([1]);
        emit!(
            self,
            "add.s32 {counter}, {counter}, -{amount}; setp.le.s32 {is_empty}, {counter}, 0;"
        );
        self.rarely(is_empty, refill);
    }

    /// A gate that is reached once the thread's fuel is used up, of which this takes `weight`.
    pub fn fuel_gate(&mut self, weight: u64) {
        if self.function.circumstances.is_for_sweep {
            return self.sweep_gate();
        }
        self.count_down(Reg::FUEL, weight.clamp(1, 1 << 24), |builder| {
            builder.gate(None);
            let strip = builder.strip_length(true);
            emit!(
                builder,
                "mul.lo.s32 {}, {strip}, {};",
                Reg::FUEL,
                Pace::STRIP_UNIT
            );
        });
    }
}
