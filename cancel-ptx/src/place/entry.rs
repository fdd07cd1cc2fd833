//! The poll at a kernel's entry.

use std::mem::offset_of;

use cancel_device::control::{DeviceWords, Pace};

use crate::ir::{Builder, Function, Operand, Reg, emit};
use crate::slow_path::{Field, Routine};

/// Lets each warp decide whether it starts. Unless its SM has seen a stop or its block is one of
/// the sample, that is one load from L1.
pub fn by_warp(kernel: &mut Function) {
    const _: () = assert!(
        offset_of!(DeviceWords, rung) == 0
            && offset_of!(DeviceWords, replays) == 4
            && offset_of!(DeviceWords, stopped) == 8
    );
    kernel.prepend(|builder| {
        let [device, epoch, mask, sampled] = [
            Field::DEVICE,
            Field::EPOCH,
            Field::SAMPLE_MASK,
            Field::SAMPLE_VALUE,
        ]
        .map(|it| builder.launch_field(it));
        let [rung, replays, stopped, unused, sum, part] = builder.fresh([32; 6]);
        let [is_sampled, asks] = builder.fresh([1; 2]);
        emit!(
            builder,
            "ld.global.v4.u32 {{{rung}, {replays}, {stopped}, {unused}}}, [{device}];
             mov.u32 {sum}, %ctaid.x;
             mov.u32 {part}, %ctaid.y;
             add.s32 {sum}, {sum}, {part};
             mov.u32 {part}, %ctaid.z;
             add.s32 {sum}, {sum}, {part};
             and.b32 {sum}, {sum}, {mask};
             setp.eq.u32 {is_sampled}, {sum}, {sampled};
             sub.s32 {rung}, {rung}, {replays};
             setp.eq.or.u32 {asks}, {rung}, {epoch}, {is_sampled};
             setp.eq.or.u32 {asks}, {stopped}, {epoch}, {asks};"
        );
        // Lanes that load a word while it changes may get different values.
        builder.alone(|builder| emit!(builder, "vote.sync.any.pred {asks}, {asks}, -1;"));
        builder.rarely(asks, |builder| {
            builder.ask(Routine::WarpStarts, &[], part);
            emit!(builder, "setp.eq.u32 {asks}, {part}, 0;");
            builder.exit_if(asks, |builder| builder.leave_by(Routine::Skip));
        });
    });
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
        Pace::TICK,
        Reg::DEADLINE
    );
}
