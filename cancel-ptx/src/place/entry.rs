//! The poll at a kernel's entry.

use std::mem::offset_of;

use cancel_device::control::{DeviceWords, LOOK_LASTS, Pace, TICK_BITS};

use crate::analyse::flow::Flow;
use crate::ir::{BlockId, Builder, End, Function, Instruction, Operand, Reg, Routine, emit};
use crate::slow_path::Field;

/// Lets each warp decide whether it starts. That is one load from L1, unless its SM has seen a stop, no
/// look at the host's signal is recent, or its block is one of the sample.
pub fn by_warp(kernel: &mut Function) {
    const _: () = assert!(
        offset_of!(DeviceWords, rung) == 0
            && offset_of!(DeviceWords, replays) == 4
            && offset_of!(DeviceWords, trusted_until) == 8
            && offset_of!(DeviceWords, stopped) == 12
    );
    let prologue = take_prologue(kernel);
    kernel.prepend(|builder| {
        builder.extend(prologue);
        let [device, epoch, trusted_until, mask, sampled] = [
            Field::DEVICE,
            Field::EPOCH,
            Field::TRUSTED_UNTIL,
            Field::SAMPLE_MASK,
            Field::SAMPLE_VALUE,
        ]
        .map(|it| builder.launch_field(it));
        let [rung, replays, latest, stopped, sum, part, now] = builder.fresh([32; 7]);
        let [nanos] = builder.fresh([64]);
        let [is_sampled, asks] = builder.fresh([1; 2]);
        emit!(
            builder,
            "ld.global.v4.u32 {{{rung}, {replays}, {latest}, {stopped}}}, [{device}];
             mov.u32 {sum}, %ctaid.x;
             mov.u32 {part}, %ctaid.y;
             add.s32 {sum}, {sum}, {part};
             mov.u32 {part}, %ctaid.z;
             add.s32 {sum}, {sum}, {part};
             and.b32 {sum}, {sum}, {mask};
             setp.eq.u32 {is_sampled}, {sum}, {sampled};
             mov.u64 {nanos}, %globaltimer;
             shr.u64 {nanos}, {nanos}, {TICK_BITS};
             cvt.u32.u64 {now}, {nanos};
             sub.s32 {trusted_until}, {trusted_until}, {now};
             sub.s32 {latest}, {latest}, {now};
             min.u32 {latest}, {latest}, {trusted_until};
             setp.gt.or.u32 {asks}, {latest}, {LOOK_LASTS}, {is_sampled};
             sub.s32 {rung}, {rung}, {replays};
             setp.eq.or.u32 {asks}, {rung}, {epoch}, {asks};
             setp.eq.or.u32 {asks}, {stopped}, {epoch}, {asks};"
        );
        // Lanes that load a word while it changes may get different values.
        builder.alone(|builder| emit!(builder, "vote.sync.any.pred {asks}, {asks}, -1;"));
        builder.rarely(asks, |builder| {
            emit!(builder, "selp.u32 {sum}, 1, 0, {is_sampled};");
            builder.call(Routine::EnterWarp, &[sum.into()]);
        });
    });
}

/// Takes out the arithmetic that the kernel starts with, which can run while the poll waits for its load.
fn take_prologue(kernel: &mut Function) -> Vec<Instruction> {
    /// More would hold too many registers over the call of the slow path.
    const LONGEST: usize = 12;
    let End::Jump(first) = kernel[BlockId::ENTRY].end else {
        return Vec::new();
    };
    if !kernel[BlockId::ENTRY].code.is_empty() || Flow::new(kernel).predecessors(first).len() > 1 {
        return Vec::new();
    }
    let mut left = LONGEST;
    let mut has_no_effect = |it: &Instruction| {
        let is_free = it.as_mark().is_some() || it.name() == "ld" && it.has("param");
        left = left.saturating_sub(usize::from(!is_free));
        left > 0 && (is_free || it.is_pure() && it.no_poll_change().is_none())
    };
    // The analyses look for a branch's test just before it.
    let test_len = if kernel[first].end.chooser().is_some() {
        2
    } else {
        0
    };
    let code = &mut kernel[first].code;
    let before_test = &code[..code.len().saturating_sub(test_len)];
    let len = before_test
        .iter()
        .take_while(|it| has_no_effect(it))
        .count();
    code.drain(..len).collect()
}

/// Lets the block's first thread decide for all, and clear so many of the block's words.
pub fn by_block(kernel: &mut Function, words: u64) {
    kernel.prepend(|builder| {
        let [starts, is_skipped] = builder.fresh([32, 1]);
        builder.ask(Routine::BlockStarts, &[Operand::Int(words as i64)], starts);
        emit!(builder, "setp.eq.u32 {is_skipped}, {starts}, 0;");
        builder.exit_if(is_skipped, |_| {});
    });
}

/// Sets the first deadline. The warps of a block poll at about the same time, so that its barriers
/// wait once, and different blocks at different times.
pub fn first_deadline(builder: &mut Builder) {
    let [period, delay, bell] =
        [Field::PERIOD, Field::FIRST_DELAY, Field::BELL].map(|it| builder.launch_field(it));
    let [share, now] = builder.fresh([32; 2]);
    emit!(
        builder,
        "mov.u32 {share}, %ctaid.x;
         mul.lo.u32 {share}, {share}, 0x9e3779b1;
         mad.hi.u32 {share}, {share}, {period}, {delay};
         mov.u32 {now}, %clock;
         add.s32 {now}, {now}, {share};
         and.b32 {now}, {now}, -{};
         or.b32 {}, {now}, {bell};",
        Pace::STEP,
        Reg::DEADLINE
    );
}
