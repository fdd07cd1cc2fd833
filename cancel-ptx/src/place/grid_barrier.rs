//! Gives a cooperative launch the job's own workspace for its grid barrier.
//!
//! CUDA's `grid.sync()` counts arrivals in memory whose address it reads from two special registers. A cut
//! leaves that count in the middle of a round, where the next launch would go on from.

use std::mem::offset_of;

use cancel_device::control::DeviceWords;

use crate::ir::{Function, Instruction, emit};
use crate::slow_path::Field;

const HIGH_HALF: &str = "%envreg1";
const LOW_HALF: &str = "%envreg2";

pub fn reads_workspace(instruction: &Instruction) -> bool {
    instruction
        .names()
        .any(|it| it == HIGH_HALF || it == LOW_HALF)
}

/// The address stays null in a launch that is not cooperative.
pub fn use_own_workspace(function: &mut Function) {
    function.rewrite(reads_workspace, |builder, mut read| {
        let device = builder.launch_field(Field::DEVICE);
        let [high, low, either, is_null] = builder.fresh([32, 32, 32, 1]);
        emit!(
            builder,
            "mov.u32 {high}, {HIGH_HALF};
             mov.u32 {low}, {LOW_HALF};
             or.b32 {either}, {high}, {low};
             setp.eq.u32 {is_null}, {either}, 0;
             add.s64 {device}, {device}, {};
             cvta.global.u64 {device}, {device};
             selp.b64 {device}, 0, {device}, {is_null};
             mov.b64 {{{low}, {high}}}, {device};",
            offset_of!(DeviceWords, counters.grid_workspace)
        );
        for operand in &mut read.operands {
            match operand.as_name() {
                Some(HIGH_HALF) => *operand = high.into(),
                Some(LOW_HALF) => *operand = low.into(),
                _ => {}
            }
        }
        builder.push(read);
    });
}
